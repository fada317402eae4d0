"""Reporting values that were too large, without waiting for the device when they are computed."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import numpy as np

from ...errors import LimitError, warn
from .pool import Storage

if TYPE_CHECKING:
    from ..driver import Driver

WORDS = 4


class OverflowFlag:
    """Words that shaders set. The next read or `synchronize` after such a shader looks at them.

    The first says that an integer has wrapped. The others hold, for each axis, the largest group
    count that an indirect dispatch was skipped for.
    """

    may_be_set = False

    def __init__(self, driver: Driver) -> None:
        self._driver = driver

    @functools.cached_property
    def storage(self) -> Storage:
        return self._driver.own_words(WORDS)

    def report(self) -> None:
        self.may_be_set, words = False, np.zeros(WORDS, np.uint32)
        self._driver.download(self.storage, 0, words)
        if words.any():
            self._driver.write(self.storage, np.zeros_like(words))
        if words[0]:
            warn(
                "an integer sum or product on the device overflowed 32 bits and has wrapped; "
                'give it dtype="float32", or a 32-bit dtype if it is meant to wrap',
                RuntimeWarning,
            )
        if words[1:].any():
            axis = int(words[1:].argmax())
            raise LimitError(
                f"an earlier indirect dispatch did not run: its number of groups in {'xyz'[axis]} "
                f"was {words[1 + axis]}, which is above the limit group_count"
            )
