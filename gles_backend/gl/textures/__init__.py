"""Textures: their formats, their pool, and binding them."""
