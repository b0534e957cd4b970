"""Regression cases: TOML files beside their sources, run on each source and on its build."""
