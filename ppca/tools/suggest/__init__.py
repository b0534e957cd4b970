"""`ppca suggest`: custom instructions that are worth adding."""
