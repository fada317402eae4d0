"""A picture to work on when the user gives none."""

from __future__ import annotations

import importlib.util
from pathlib import Path

import numpy as np

from . import files
from .files import Array


def photograph_path() -> Path | None:
    """The photograph that Matplotlib ships, found without the second that importing it takes."""
    spec = importlib.util.find_spec("matplotlib")
    if not spec or not spec.origin:
        return None
    path = Path(spec.origin).parent / "mpl-data" / "sample_data" / "grace_hopper.jpg"
    return path if path.is_file() else None


def sample_picture() -> tuple[str, Array]:
    """A description of the picture, and its (3, 600, 512) float32 values in 0..1."""
    if path := photograph_path():
        return "Matplotlib's sample photograph", files.read_image(str(path))
    y, x = np.ogrid[-1.17:1.17:600j, -1:1:512j]
    radius, angle = np.hypot(x, y), np.arctan2(y, x)
    colours = 0.55 + 0.45 * np.cos(angle + np.array([0, 2.1, 4.2])[:, None, None])
    rings = 0.7 + 0.3 * np.tanh(4 * np.sin(26 * radius + 5 * angle))
    return "a generated pattern", (colours * rings * np.exp(-1.1 * (x + 1))).astype(np.float32)
