"""Operators that read, write or order elements by their indices."""
