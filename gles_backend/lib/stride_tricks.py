"""As `numpy.lib.stride_tricks`."""

from ..ops.window.sliding import sliding_window_view

__all__ = ["sliding_window_view"]
