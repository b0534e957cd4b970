"""The figures and comments with which an output explains itself."""
