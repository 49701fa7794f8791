"""How fast the worker is, beside other hosts of the same processors and as its load grows."""
