"""Operators that compute each result from the elements at its place."""

from .elementwise import elementwise as elementwise
