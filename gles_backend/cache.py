"""A bounded dictionary in memory, and files in the user's cache folder."""

from __future__ import annotations

import contextlib
import json
import os
import threading
import weakref
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class Cache(dict[Hashable, Value]):
    """Read with `get`, write with `put`. It holds at most so many entries, and so many bytes.

    A hit costs no more than in a plain dictionary. The oldest entry goes first, but one whose
    attribute `was_used` is set gets a second chance.
    """

    def __init__(self, capacity: int, most_bytes: int = 0) -> None:
        self._capacity, self._most_bytes = capacity, most_bytes
        self._sizes: dict[Hashable, int] = {}
        self._dropped: list[Hashable] = []
        self._lock = threading.Lock()
        self._offered: set[int] = set()  # the hashes of recent keys
        self._aside: dict[Hashable, tuple[Value, int]] = {}
        self.nbytes = 0

    def put(self, key: Hashable, value: Value, nbytes: int | None = None) -> Value:
        """Store and return `value`. A huge one counts as half the budget, and evicts only that."""
        size = getattr(value, "nbytes", 0) if nbytes is None else nbytes
        size = min(size, self._most_bytes // 2)
        with self._lock:
            self._remove_dropped()
            self._remove(key)
            chances = len(self._sizes)
            while self._sizes and (
                len(self._sizes) >= self._capacity or self.nbytes + size > self._most_bytes
            ):
                oldest: Any = self.get(first := next(iter(self._sizes)))
                if (chances := chances - 1) > 0 and getattr(oldest, "was_used", False):
                    oldest.was_used, self._sizes[first] = False, self._sizes.pop(first)
                else:
                    self._remove(first)
            self._sizes[key], self[key] = size, value
            self.nbytes += size
        return value

    def put_if_repeated(self, key: Hashable, value: Value, nbytes: int | None = None) -> Value:
        return self.put(key, value, nbytes) if self.has_come_before(key) else value

    def has_come_before(self, key: Hashable) -> bool:
        """Keys that come only once, such as those with a time in them, would push others out."""
        if (digest := hash(key)) in self._offered:
            return True
        if len(self._offered) >= self._capacity // 4:
            self._offered.clear()
        self._offered.add(digest)
        return False

    def drop(self, is_unwanted: Callable[[Any], bool]) -> None:
        """Remove entries by their keys. A finalizer may call this in the middle of a `put`."""
        self._dropped += filter(is_unwanted, [*self, *self._aside])
        if self._lock.acquire(blocking=False):
            try:
                self._remove_dropped()
            finally:
                self._lock.release()

    def set_aside(self, keeps: bool) -> None:
        """Empty the cache. With `keeps`, the entries are saved for `restore`."""
        with self._lock:
            if keeps:
                self._aside = {k: (self[k], size) for k, size in self._sizes.items() if k in self}
            super().clear()
            self._sizes, self.nbytes = {}, 0

    def restore(self) -> None:
        """Put what was set aside in the place of the present entries."""
        self.set_aside(keeps=False)
        with self._lock:
            for key, (value, size) in self._aside.items():
                self[key], self._sizes[key] = value, size
            self._aside, self.nbytes = {}, sum(self._sizes.values())

    def clear(self) -> None:
        self.drop(lambda _: True)
        self._aside = {}
        super().clear()

    def _remove_dropped(self) -> None:
        while self._dropped:
            self._remove(key := self._dropped.pop())
            self._aside.pop(key, None)

    def _remove(self, key: Hashable) -> None:
        self.pop(key, None)
        self.nbytes -= self._sizes.pop(key, 0)


class DeviceCache(Generic[Value]):
    """A `Cache` for each device. The entries are freed with their device."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._caches: weakref.WeakKeyDictionary[object, Cache[Value]] = weakref.WeakKeyDictionary()

    def get(self, device: object, key: Hashable, make: Callable[[], Value]) -> Value:
        """Return the entry for `key`, and call `make` for it the first time."""
        cache = self._caches.setdefault(device, Cache(self._capacity))
        found = cache.get(key)
        return cache.put(key, make()) if found is None else found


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
    store_bytes(name, json.dumps(value).encode())


def store_bytes(name: str, data: bytes) -> None:
    """Write a cache file atomically. If the folder cannot be written, do nothing."""
    path = cache_folder() / name
    draft = path.with_name(f"{path.name}.{os.getpid()}.{threading.get_ident()}")
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        draft.replace(path)
