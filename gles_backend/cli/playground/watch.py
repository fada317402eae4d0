"""`--watch`: run again whenever something that the run reads is saved."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Callable
from typing import NoReturn

from ...errors import ArgumentError, Error
from ...glsl.includes import File, expand, find_file, find_shipped, read_file
from ..console import report
from ..values import path_of
from .request import Request

_QUIET_MILLISECONDS = 100


def watch(request: Request, trial: Callable[[], int]) -> NoReturn:
    """Only Ctrl-C ends this."""
    import watchfiles

    said = sys.stderr if request.json else sys.stdout
    while True:
        paths = watched_paths(request)
        # Watch folders, since editors save by putting a new file in the old one's place.
        folders = {folder for folder in map(os.path.dirname, paths) if os.path.isdir(folder)}
        if not folders:
            raise ArgumentError(f"cannot watch {request.shader}: there is no such folder")
        batches = watchfiles.watch(
            *folders,
            watch_filter=None,
            recursive=False,
            step=_QUIET_MILLISECONDS,
            rust_timeout=_QUIET_MILLISECONDS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        with contextlib.closing(batches):
            next(batches)  # this starts the watcher, so that a save during the run counts
            try:
                trial()
            except (Error, MemoryError) as error:
                report(error)
            print("\nwatching for changes; Ctrl-C stops", file=said, flush=True)
            saved = next(filter(None, (paths & {path for _, path in batch} for batch in batches)))
        names = ", ".join(sorted(map(os.path.basename, saved)))
        print(f"\n--- {time.strftime('%H:%M:%S')} {names} changed ---", file=said, flush=True)


def watched_paths(request: Request) -> set[str]:
    """Every file that a run reads, or would read if it were there."""
    paths = [request.shader]

    def find(including: str, name: str) -> File | None:
        folders = [os.path.dirname(including), *request.include_dirs]
        paths.extend(os.path.join(folder, name) for folder in folders)
        return find_file(name, folders) or find_shipped(including, name)

    with contextlib.suppress(Error):  # the run reports it
        expand(read_file(request.shader), find)
    levels = (text for _, text in request.mipmaps)
    for text in [*request.values.values(), *request.expectations.values(), *levels]:
        with contextlib.suppress(Error):
            paths.append(path_of(text))
    return {*map(os.path.realpath, paths)} - {*map(os.path.realpath, request.destinations)}
