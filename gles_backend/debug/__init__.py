"""Seeing inside shaders. Each tool is a pass of check/tools.py, a listener, and a report."""

from .coverage import coverage

__all__ = ["coverage"]
