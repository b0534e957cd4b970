"""`ppca explore`: the same kernels on several machines."""
