"""Machines and their assembly language."""
