"""Exact search with CP-SAT, where a heuristic schedule is above its bound."""
