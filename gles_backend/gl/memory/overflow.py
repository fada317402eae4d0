"""Reporting values that were too large, without waiting for the device when they are computed."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import numpy as np

from ...errors import LimitError
from .pool import Storage

if TYPE_CHECKING:
    from ..driver import Driver

WORDS = 3


class OverflowFlag:
    """Words that shaders set. The next read or `synchronize` after such a shader looks at them.

    They hold, for each axis, the largest group count that an indirect dispatch was skipped for.
    """

    may_be_set = False

    def __init__(self, driver: Driver) -> None:
        self._driver = driver

    @functools.cached_property
    def storage(self) -> Storage:
        return self._driver.own_words(WORDS)

    def report(self) -> None:
        self.may_be_set, words = False, np.zeros(WORDS, np.uint32)
        self._driver.download((self.storage.buffer, 0, words))
        if words.any():
            self._driver.write(self.storage, np.zeros_like(words))
            axis = int(words.argmax())
            raise LimitError(
                f"an earlier indirect dispatch did not run: its number of groups in {'xyz'[axis]} "
                f"was {words[axis]}, which is above the limit group_count"
            )
