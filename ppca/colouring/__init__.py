"""Graph colouring that knows no machine."""
