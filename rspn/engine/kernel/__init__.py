"""Generating, compiling and caching the kernel of a Program."""
