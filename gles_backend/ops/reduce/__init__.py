"""Reductions, and the passes that other operators reduce with."""

from .reduce import argmax, argmin, max, mean, min, prod, sum

__all__ = ["argmax", "argmin", "max", "mean", "min", "prod", "sum"]
