"""A bounded dictionary in memory, and files in the user's cache folder."""

from __future__ import annotations

import contextlib
import json
import os
import threading
from collections.abc import Hashable
from pathlib import Path
from typing import Any, TypeVar

Value = TypeVar("Value")


class Cache(dict[Hashable, Value]):
    """Read with `get`, write with `put`. When it is full, the oldest entry goes.

    A hit costs no more than in a plain dictionary.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._weights: dict[Hashable, int] = {}
        self._total = 0
        self._lock = threading.Lock()
        self._offered: set[int] = set()  # the hashes of recent keys

    def put(self, key: Hashable, value: Value, weight: int = 1) -> Value:
        """An entry counts as `weight` of them, but never for more than half of the capacity."""
        weight = min(weight, -(-self._capacity // 2))
        with self._lock:
            self._total += weight - self._weights.pop(key, 0)
            while self._total > self._capacity and self._weights:
                oldest = next(iter(self._weights))
                self._total -= self._weights.pop(oldest)
                self.pop(oldest, None)
            self._weights[key], self[key] = weight, value
        return value

    def put_if_repeated(self, key: Hashable, value: Value, weight: int = 1) -> Value:
        """Keys that come only once, such as those with a time in them, would push others out."""
        if (digest := hash(key)) in self._offered:
            return self.put(key, value, weight)
        if len(self._offered) >= self._capacity // 4:
            self._offered.clear()
        self._offered.add(digest)
        return value


def cache_folder() -> Path:
    """Where the XDG convention puts this library's cache. It may not exist yet."""
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(base, "gles-backend").absolute()


def load_json(name: str) -> Any:
    """What `store_json` kept under this relative path, or None if that cannot be read."""
    try:
        return json.loads((cache_folder() / name).read_bytes())
    except (OSError, ValueError, RecursionError):
        return None


def store_json(name: str, value: object) -> None:
    """Keep a value if the folder can be written. No reader ever sees a part of it."""
    path = cache_folder() / name
    draft = path.with_name(f"{path.name}.{os.getpid()}.{threading.get_ident()}")
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(json.dumps(value))
        draft.replace(path)
