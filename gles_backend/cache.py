"""A bounded dictionary whose hits cost no more than a plain one's."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from typing import TypeVar

Value = TypeVar("Value")


class Cache(dict[Hashable, Value]):
    """Read with `get`, write with `put`. When it is full, the oldest entry goes."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._lock = threading.Lock()

    def put(self, key: Hashable, value: Value) -> Value:
        with self._lock:
            if len(self) >= self._capacity:
                del self[next(iter(self))]
            self[key] = value
        return value
