"""Edits that the loop passes share."""
