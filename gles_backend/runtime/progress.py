"""Letting the command line show how far the long loops of a first run have come."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")
# Given the items of a stage and its name, yields the items as the work on each begins.
Track = Callable[[Sequence[Any], str], Iterable[Any]]

_track: ContextVar[Track | None] = ContextVar("track", default=None)


def tracked(items: Sequence[Item], stage: str) -> Iterable[Item]:
    track = _track.get()
    return track(items, stage) if track else items


@contextlib.contextmanager
def tracking(track: Track) -> Iterator[None]:
    token = _track.set(track)
    try:
        yield
    finally:
        _track.reset(token)
