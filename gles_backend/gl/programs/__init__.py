"""Compiling and linking shaders, and what the driver says about them."""
