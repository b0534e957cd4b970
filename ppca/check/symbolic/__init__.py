"""The proof's algebra: terms in a normal form, memory, path facts, and ways to decide equality."""
