"""Telling of integers that have wrapped, without waiting for the device when they are computed."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import numpy as np

from ...errors import warn
from .pool import Storage

if TYPE_CHECKING:
    from ..driver import Driver


class OverflowFlag:
    """A word that shaders set. The next read or `synchronize` after such a shader looks at it."""

    may_be_set = False

    def __init__(self, driver: Driver) -> None:
        self._driver = driver

    @functools.cached_property
    def storage(self) -> Storage:
        return self._driver.own_words(4)

    def report(self) -> None:
        self.may_be_set, word = False, np.zeros(1, np.uint32)
        self._driver.download(self.storage, 0, word)
        if word[0]:
            self._driver.write(self.storage, np.zeros(1, np.uint32))
            warn(
                "an integer sum or product on the device overflowed 32 bits and has wrapped; "
                'give it dtype="float32", or a 32-bit dtype if it is meant to wrap',
                RuntimeWarning,
            )
