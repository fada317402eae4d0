"""Test gb.debug.cost's estimate against this GPU's timings.

    python tools/check_estimate.py collect FOLDER --seeds 1 2     # counts and timings, as JSON
    python tools/check_estimate.py judge FOLDER/2.jsonl --plot estimate.png

A seed's cases are the benchmark's drawn operators, four times as large, and every second shader of
tests/check/corpus: the odd ones for an odd seed. So one seed can serve for fitting the model, and
the next for judging it. Only cases of 50 us or more are judged.
"""

from __future__ import annotations

import argparse
import importlib
import json
import math
import multiprocessing
import os
import random
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from benchmarks import sweep
from benchmarks.cases import Case, Operand, cases

import gles_backend as gb
from gles_backend.cli.selftest_cases import MEASUREMENTS
from gles_backend.debug.cost_counts import LaunchWork
from gles_backend.debug.estimate import MODEL, Machine, Model, estimate_launch

LEAST_SECONDS, LEAST_CORRELATION, LEAST_WITHIN_TWO = 50e-6, 0.9, 0.8
_COPIES = 65535  # of a corpus shader's tiny launch, along z

Call = Callable[[], object]


def _corpus() -> Any:
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    return importlib.import_module("tests.check.corpus")


def _operator(case: Case) -> Call:
    rng = gb.random.default_rng(0)

    def tensor(operand: Operand) -> gb.Tensor:
        if operand.below:
            return (rng.random(operand.shape) * (operand.below - 0.51)).astype("int32")
        noise = rng.random(sweep.stored_shape(operand))
        return (noise * 2 - 1 if "float" in operand.dtype else noise * 255).astype(operand.dtype)

    return sweep.call_of(
        case.expression, {"xp": gb, "nn": gb.nn}, case, [*map(tensor, case.operands)]
    )


def _textbook(name: str, copies: int) -> Call:
    """It starts from its results, which all copies then write again."""
    case, kernel = _corpus().CASES[name](), gb.Kernel.from_source(_corpus().text_of(name))
    given = (case.expected | case.arguments).items()
    arguments = {k: gb.asarray(v) if k in case.expected or v.size > 3 else v for k, v in given}
    x, y = np.append(case.global_size, 1)[:2].tolist()
    return lambda: kernel.run(arguments, global_size=(x, y, copies))


def _call(case: Case | str) -> Call:
    if isinstance(case, Case):
        return _operator(case)
    return _textbook(case, 4 if gb.default_device().is_software else _COPIES)


def _seconds(call: Call, waking: float) -> float:
    """The median of the GPU's own timer, after enough work to raise its clock."""
    call()
    end = time.time() + waking
    while time.time() < end:
        call()
    with gb.profile() as profile:
        for _ in range(7):
            call()
    times = np.array([dispatch.seconds for dispatch in profile.dispatches]).reshape(7, -1)
    return float(statistics.median(times.sum(1)))


def _work(jobs: Any, deadline: float, counted: Any, turn: Any, results: Any) -> None:
    """All processes count at once. Then each times its cases, alone."""
    done = []
    while time.time() < deadline and (job := jobs.get()):
        seed, case = job
        try:
            call = _call(case)
            call()
            with gb.debug.cost() as cost:
                call()
            done.append((seed, case, [asdict(own) | {"source": ""} for own in cost.launches]))
        except Exception as error:  # the other processes must not wait for ever
            print(f"{case}: {error}", file=sys.stderr)
    counted.wait()
    with turn:
        for number, (seed, case, launches) in enumerate(done):
            row = {"name": str(case), "is_corpus": isinstance(case, str), "launches": launches}
            results.put((seed, row | {"seconds": _seconds(_call(case), 0.1 if number else 1.0)}))
    results.put(None)


def collect(options: argparse.Namespace) -> int:
    device = gb.default_device()
    rates = {name: measure() for name, measure in MEASUREMENTS.items()}
    shrink = 256 if device.is_software else 0.25
    work: list[tuple[int, Case | str]] = []
    for seed in options.seeds:
        work += ((seed, case) for case in cases(seed, shrink))
        work += ((seed, name) for name in [*_corpus().CASES][seed % 2 :: 2])
    random.Random(0).shuffle(work)  # so that those that a deadline leaves are a fair sample
    context, count = multiprocessing.get_context("spawn"), options.processes
    jobs, results = context.Queue(), context.Queue()
    jobs.cancel_join_thread()
    for job in [*work, *[None] * count]:
        jobs.put(job)
    shared = jobs, time.time() + options.seconds, context.Barrier(count), context.Lock(), results
    workers = [context.Process(target=_work, args=shared, daemon=True) for _ in range(count)]
    for worker in workers:
        worker.start()
    options.folder.mkdir(parents=True, exist_ok=True)
    files = {seed: (options.folder / f"{seed}.jsonl").open("w", 1) for seed in options.seeds}
    for file in files.values():
        print(json.dumps({"device": device.renderer, **rates}), file=file)
    for _ in workers:
        for seed, row in iter(results.get, None):
            print(json.dumps(row), file=files[seed])
    return 0


def load(path: Path) -> tuple[dict[str, str], list[dict[str, Any]]]:
    head, *rows = map(json.loads, path.read_text().splitlines())
    return head, [row for row in rows if row["seconds"] >= LEAST_SECONDS]


def estimates(rows: Sequence[Any], gflops: float, gbps: float, model: Model = MODEL) -> list[float]:
    machine = Machine(gflops * 1e9, gflops * 1e9, gbps * 1e9, gbps * 1e9 / 2)
    return [
        sum(
            estimate_launch(LaunchWork(**own), machine, None, model).seconds
            for own in row["launches"]
        )
        for row in rows
    ]


def scores(timed: Sequence[float], estimated: Sequence[float]) -> tuple[float, float]:
    """Spearman's rank correlation, and the share within a factor of two."""
    ranks = np.argsort(np.argsort([timed, estimated]))
    errors = np.abs(np.log(np.divide(estimated, timed)))
    return statistics.correlation(*ranks.tolist()), float(np.mean(errors <= math.log(2)))


def judge(options: argparse.Namespace) -> int:
    head, rows = load(options.file)
    gflops, gbps = options.rates or (float(head[k].split()[0]) for k in ("arithmetic", "bandwidth"))
    timed = np.array([row["seconds"] for row in rows])
    estimated = np.array(estimates(rows, gflops, gbps))
    is_corpus = np.array([row["is_corpus"] for row in rows])
    kinds = {"drawn operators": ~is_corpus, "corpus": is_corpus}
    print(f"{head['device']}, at {gflops:g} GFLOP/s and {gbps:g} GB/s")
    for name, own in {**kinds, "all": is_corpus | True}.items():
        correlation, within = scores(timed[own], estimated[own])
        summary = f"rank correlation {correlation:.3f}, {within:.0%} within a factor of two"
        print(f"{name}: {own.sum()} cases, {summary}")
    if options.plot:
        _plot(
            options.plot, f"{head['device']}\n{len(rows)} cases: {summary}", timed, estimated, kinds
        )
    return int(correlation < LEAST_CORRELATION or within < LEAST_WITHIN_TWO)


def _plot(path: Path, title: str, timed: Any, estimated: Any, kinds: dict[str, Any]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 6), dpi=110, layout="constrained")
    axes = figure.subplots()
    ends = (
        np.array([min(timed.min(), estimated.min()) / 1.3, max(timed.max(), estimated.max()) * 1.3])
        * 1e6
    )
    axes.fill_between(ends, ends / 2, ends * 2, color="0.9", label="within a factor of two")
    axes.loglog(ends, ends, color="0.4", linewidth=0.8)
    for (name, own), marker in zip(kinds.items(), "o^", strict=True):
        axes.plot(timed[own] * 1e6, estimated[own] * 1e6, marker, ms=4.5, alpha=0.8, label=name)
    axes.set(xlim=ends, ylim=ends, xlabel="timed, µs", ylabel="estimate, µs")
    axes.set_title(title, fontsize=10)
    axes.legend(loc="upper left")
    figure.savefig(path)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    own = commands.add_parser("collect")
    own.add_argument("folder", type=Path)
    own.add_argument("--seeds", type=int, nargs="+", default=[1, 2])
    own.add_argument("--processes", type=int, default=os.cpu_count())
    own.add_argument("--seconds", type=float, default=math.inf, help="after which no count starts")
    own.set_defaults(run=collect)
    own = commands.add_parser("judge")
    own.add_argument("file", type=Path)
    own.add_argument(
        "--rates", type=float, nargs=2, metavar=("GFLOPS", "GBPS"), help="for selftest's"
    )
    own.add_argument("--plot", type=Path)
    own.set_defaults(run=judge)
    options = parser.parse_args()
    return int(options.run(options))


if __name__ == "__main__":
    sys.exit(main())
