"""An assembly post-pass optimizer."""
