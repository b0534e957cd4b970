"""Options, the pass tables, the pass manager, and one build."""
