"""The routine that every pass works on: its form, and how it is lifted, edited, verified and printed."""
