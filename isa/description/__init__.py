"""From the text of a .isa file to a Machine."""
