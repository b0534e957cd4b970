"""Tools for processor designers: comparing machines and finding custom instructions."""
