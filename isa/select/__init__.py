"""Instruction selection: from a meaning to the operations that have it."""
