"""Short loops become straight-line code."""
