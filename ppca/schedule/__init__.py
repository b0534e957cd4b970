"""Instruction scheduling."""
