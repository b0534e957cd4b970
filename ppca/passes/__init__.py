"""The transformations, a module or a folder for each."""
