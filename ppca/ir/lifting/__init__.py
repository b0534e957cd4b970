"""Cut a program into basic blocks, and find the edges, calls and exits between them."""
