"""The check on every build. It shares no code with the passes."""
