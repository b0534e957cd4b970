"""Blocks, liveness, live ranges, loops and dependences."""
