"""Branches become conditional operations and choices."""
