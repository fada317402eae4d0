"""Buffers: their pool, and copies to and from the host."""
