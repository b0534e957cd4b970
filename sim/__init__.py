"""The cycle simulator."""
