"""Tools that look inside running shaders: trace, precision, coverage and cost."""

from .cost import cost
from .coverage import coverage
from .precision import precision
from .trace import trace

__all__ = ["cost", "coverage", "precision", "trace"]
