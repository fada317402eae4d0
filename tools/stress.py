#!/usr/bin/env python3
"""Run a seeded random mix of the library's features against NumPy, on several threads at once.

Meanwhile the main thread runs more of them, and is interrupted as by Ctrl-C in each.
"""

from __future__ import annotations

import argparse
import gc
import itertools
import random
import resource
import signal
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from stress_steps.arrays import handed_on
from stress_steps.contexts import Case, InterruptibleCase, closed_devices

import gles_backend as gb
from gles_backend.check import tools

ALLOWED_GROWTH = 0.1  # of the resident memory, over the second half of the run
_PERIODS = 10


def _resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def _run_interrupted(case: InterruptibleCase) -> bool:
    """Whether the interrupt came before the end of the step. It raises if that was swallowed."""
    has_ended = False
    try:
        signal.setitimer(signal.ITIMER_REAL, 10 ** random.uniform(-4, -1.5))
        case.run()
        has_ended = True
        for _ in range(2000):
            time.sleep(1e-3)
    except KeyboardInterrupt:
        return not has_ended
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    raise AssertionError("an interrupt was swallowed")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--threads", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(device := gb.default_device())
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for step in dict.fromkeys(Case((options.seed, 0, 0)).steps()):
        step()  # Python's own imports do not survive an interrupt
    mismatches, steps, resident, interrupts = [], [0] * options.threads, [], 0
    seeds = ((options.seed, options.threads, step) for step in itertools.count())

    def work(thread: int) -> None:
        end = time.monotonic() + options.seconds / _PERIODS
        while time.monotonic() < end:
            seed = (options.seed, thread, steps[thread])
            steps[thread] += 1
            try:
                Case(seed).run()
            except Exception as error:
                mismatches.append(seed)
                print(f"Case({seed}) failed: {error!r}")

    with ThreadPoolExecutor(options.threads) as pool:
        for _ in range(_PERIODS):
            running = [pool.submit(work, thread) for thread in range(options.threads)]
            while not all(future.done() for future in running):
                try:
                    interrupts += _run_interrupted(InterruptibleCase(seed := next(seeds)))
                except Exception:
                    mismatches.append(seed)
                    print(f"InterruptibleCase({seed}) failed: {traceback.format_exc()}")
            closed_devices.clear()
            gc.collect()
            assert not tools.active, "a debugging tool has outlived its block"
            handed_on[:] = [None] * len(handed_on)
            resident.append(_resident_mib())
            print(
                f"{sum(steps)} steps, {interrupts} interrupts, {len(mismatches)} mismatches, "
                f"{resident[-1]:.0f} MiB resident, {device.memory_in_use} bytes of tensors",
                flush=True,
            )
    is_flat = resident[-1] <= resident[_PERIODS // 2 - 1] * (1 + ALLOWED_GROWTH)
    print(f"memory is {'flat' if is_flat else 'still growing'}")
    return 0 if is_flat and not mismatches else 1


if __name__ == "__main__":
    sys.exit(main())
