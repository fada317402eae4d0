"""Constant folding: work on constants, such as packing weights, is done once while exporting."""

from __future__ import annotations

import bisect
import itertools
from collections import Counter
from collections.abc import Collection

import numpy as np

from ..gl.device import driver_of
from ..gl.memory.pool import Storage
from ..runtime.recording import Recording
from ..symbolic.tape import is_traced

_MAX_GROWTH = 1.25  # enough for padded rows; a broadcast is cheaper to redo than to store


def fold_constants(current: Recording, results: Collection[Storage]) -> None:
    """Run the dispatches that read only constants, and make their results constants too."""
    driver, storages = driver_of(current.device), list(current.storages)
    steps = enumerate(current.dispatches)
    launches = [
        (written, dict(own))
        for written, own in itertools.groupby(steps, lambda step: {*step[1].written_slots})
    ]
    writers = Counter(slot for written, _ in launches for slot in written)
    lasting = {slot for slot, storage in enumerate(storages) if storage.buffer}
    constants = lasting - {*current.inputs.values(), *writers}
    folded: list[int] = []
    for written, own in launches:
        read = {slot for step in own.values() for _, slot, _, _ in step.ranges} - written
        before, after = (sum(storages[slot].nbytes for slot in x) for x in (read, written))
        if (
            read <= constants
            and 0 < after <= _MAX_GROWTH * before
            and all(writers[slot] == 1 and storages[slot] not in results for slot in written)
            and lasting.isdisjoint(written)
            and not any(step.textures or is_traced(step) for step in own.values())
        ):
            for storage in map(storages.__getitem__, written):
                storage.take_over(driver.upload(np.zeros(storage.nbytes, np.uint8)))
            driver.submit([*own.values()], [storage.buffer for storage in storages], 0)
            constants |= written
            folded += own
    gone = set(folded)
    current.dispatches = [step for at, step in enumerate(current.dispatches) if at not in gone]
    current.guards = [
        own._replace(step=own.step - bisect.bisect_left(folded, own.step)) for own in current.guards
    ]
