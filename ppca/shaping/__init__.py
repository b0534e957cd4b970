"""Passes that give loops, branches and accesses the shape that schedules best."""
