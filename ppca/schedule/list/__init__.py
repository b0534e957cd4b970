"""List scheduling of basic blocks."""
