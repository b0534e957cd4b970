"""`ppca run`: one call in the simulator."""
