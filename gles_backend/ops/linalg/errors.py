"""`LinAlgError`.

It is apart from the library's other errors because it needs NumPy, and the process that runs the
chips' compilers imports those.
"""

import numpy as np

from ...errors import ArgumentError


class LinAlgError(ArgumentError, np.linalg.LinAlgError):
    """A matrix is singular, not positive definite or of the wrong shape. It is NumPy's error too.

    >>> try:
    ...     gb.linalg.inv([[1.0, 2.0], [2.0, 4.0]])
    ... except np.linalg.LinAlgError as error:
    ...     print(type(error) is gb.linalg.LinAlgError)
    True
    """
