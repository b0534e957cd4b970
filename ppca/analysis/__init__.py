"""What can be known about a routine without changing its code."""
