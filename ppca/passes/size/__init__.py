"""Fewer bytes: packing for size, and sharing code that is alike but for its constants."""
