"""The rows of tools/bench.py, one module for each family of operators."""
