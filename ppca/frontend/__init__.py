"""From a source to routines."""
