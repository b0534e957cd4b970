"""Between assembly text and a Program."""
