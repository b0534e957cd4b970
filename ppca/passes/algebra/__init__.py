"""Algebraic optimization for the machine at hand, by genetic search (Landwehr)."""
