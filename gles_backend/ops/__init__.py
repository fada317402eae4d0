"""The built-in operators: a folder for each family, beside the modules that all families use."""

from . import layout as layout  # Tensor's methods reach its modules from here
