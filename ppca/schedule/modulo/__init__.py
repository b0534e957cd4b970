"""Modulo scheduling of loops."""
