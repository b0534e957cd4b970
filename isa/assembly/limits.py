"""Bounds on what one file may ask of the reader. They lie far above real use, and keep a refusal quick."""

from isa.diagnostics import Error

FILE_BYTES = 32 << 20
LINE_CHARACTERS = 1 << 20
PACKET_OPERATIONS = 16
BLOCK_DEPTH = 200  # macro calls, includes, repetitions and conditionals, inside one another
EXPANDED_LINES = 250_000  # that come from those blocks; a long line counts once for every 100 characters
EXPRESSION_DEPTH = 64  # parentheses, or symbols that are defined by later symbols
DATA_BYTES = 256 << 20
ALIGNMENT = 1 << 20
ERRORS = 500


class Fatal(Error):
    """A fault after which reading on would only add noise."""
