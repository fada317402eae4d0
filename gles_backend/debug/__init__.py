"""Seeing inside shaders. Each tool is a pass of check/tools.py, a listener, and a report."""

from .cost import cost
from .coverage import coverage
from .precision import precision
from .trace import trace

__all__ = ["cost", "coverage", "precision", "trace"]
