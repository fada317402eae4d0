"""The built-in operators, one module for each family."""
