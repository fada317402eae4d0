"""Operators as a graph, the fuser that rewrites it, and `jit`."""
