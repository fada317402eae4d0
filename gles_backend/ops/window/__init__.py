"""Operators that read a window of the input for each result: pooling, resizing and padding."""
