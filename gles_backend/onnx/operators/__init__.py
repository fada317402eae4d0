"""The table of operators. Importing a family adds its rows."""

import importlib
import pkgutil

from .table import OPERATORS as OPERATORS

for _family in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_family.name}")
