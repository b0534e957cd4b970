"""The built-in machines."""
