"""Correct shaders get no finding and keep their results. Faults planted in them are found."""

import random
import re
from typing import NamedTuple

import numpy as np
import pytest

import gles_backend as gb
from tests.check.corpus import CASES, text_of
from tests.support import assert_close, assert_same

QUICK = ("blur_tiled",)


def marked(name, *values, mark=pytest.mark.slow, **options):
    return pytest.param(name, *values, marks=() if name in QUICK else mark, **options)


@pytest.mark.parametrize("name", [marked(name) for name in CASES])
def test_a_correct_shader(name):
    case, text = CASES[name](), text_of(name)
    plain = case.run(text, False)
    for results in (plain, case.run(text, True), case.run(text, "strict")):
        for output, expected in case.expected.items():
            if expected.dtype.kind == "u":
                assert_same(results[output], expected)
            else:  # a driver may fuse a product and a sum in one variant and not in another
                scale = np.abs(expected).max()
                assert_close(results[output], expected, atol=1e-4 * scale)
                assert_close(results[output], plain[output], atol=1e-6 * scale)


class Mutant(NamedTuple):
    """`lines` replace as many from line `number` on. `variable` is the one that it concerns."""

    number: int
    lines: tuple[str, ...]
    variable: str = ""


def dropped_barriers(lines):
    return [Mutant(n, ("",)) for n, line in lines.items() if line.strip() == "barrier();"]


def branched_barriers(lines):
    call = "if (gl_LocalInvocationIndex > 0u) barrier();"
    return [Mutant(mutant.number, (call,)) for mutant in dropped_barriers(lines)]


def moved_barriers(lines):
    """Up past the statement before, if that touches an array."""
    pairs = ((mutant.number - 1, lines[mutant.number - 1]) for mutant in dropped_barriers(lines))
    return [Mutant(n, ("barrier();", line)) for n, line in pairs if re.search(r"\[.*;$", line)]


def shifted_indices(lines):
    return [
        Mutant(n, (f"{line[: found.start(2)]}int({found[2]}) + 1{line[found.end(2) :]}",), found[1])
        for n, line in lines.items()
        if line.startswith("    ")
        for found in re.finditer(r"(\w+)\[([^][]*[a-z]\b[^][]*)\]", line)
    ]


def dropped_initializations(lines):
    """A local's constant value, or the first write to a shared variable."""
    mutants = [
        Mutant(n, (f"{found[1]};",), found[2])
        for n, line in lines.items()
        if (found := re.fullmatch(r"( +\w+ (\w+)) = (?:[-\d.eu]+|\w+\([-\d.u, ]+\));", line))
    ]
    start = next(n for n, line in lines.items() if line == "void main()")
    for name in re.findall(r"^shared \w+ (\w+)", "\n".join(lines.values()), re.M):
        writes = (n for n, line in lines.items() if re.search(rf"\b{name}(\[.*\])? = .*;$", line))
        mutants += [Mutant(n, ("",), name) for n in writes if n > start][:1]
    return mutants


MUTATIONS = (
    dropped_barriers, branched_barriers, moved_barriers, shifted_indices, dropped_initializations
)  # fmt: skip

# The mutants that are no fault of memory or synchronization, each with its reason. Model-labelled.
HARMLESS = {
    ("scan_blelloch", dropped_barriers): "after the last sweep, each reads only what it wrote",
    ("compact", shifted_indices): "wrong, but in bounds of an output that need not be filled",
    ("haar", shifted_indices): "wrong, but it reads a written element in a phase of reads",
}


def mutants():
    for name in CASES:
        lines = dict(enumerate(text_of(name).splitlines(), 1))
        for mutation in MUTATIONS:
            if candidates := mutation(lines):
                label = f"{name}-{mutation.__name__}"
                mutant = candidates[int(random.Random(label).random() * len(candidates))]
                changed = {**lines, **dict(enumerate(mutant.lines, mutant.number))}
                is_like_others = mutation in (branched_barriers, moved_barriers)
                mark = pytest.mark.exhaustive if is_like_others else pytest.mark.slow
                yield marked(name, mutation, mutant, changed, mark=mark, id=label)


def is_explained(finding, mutation, mutant, lines):
    named = [finding.line, *map(int, re.findall(r"line (\d+)", finding.detail))]
    if mutation is branched_barriers:
        return (finding.kind, finding.line) == ("divergent-barrier", mutant.number)
    if mutation is dropped_initializations:
        is_read_there = re.search(rf"\b{mutant.variable}\b", finding.source)
        return (finding.kind, finding.tensor) == (
            "uninitialized",
            mutant.variable,
        ) and is_read_there
    if mutation is shifted_indices:
        is_gap = (
            finding.kind in ("uninitialized", "unwritten") and finding.tensor == mutant.variable
        )
        return mutant.number in named or is_gap
    # A missing barrier has no line. The two accesses that it kept apart do.
    touch = all(re.search(rf"\b{finding.tensor}\b", lines[number]) for number in named)
    return finding.kind == "race" and len(named) == 2 and touch


@pytest.mark.parametrize(("name", "mutation", "mutant", "lines"), list(mutants()))
def test_a_mutant(name, mutation, mutant, lines):
    try:
        CASES[name]().run("\n".join(lines.values()), True)
        found = []
    except gb.CheckError as error:
        found = error.findings
    if (name, mutation) in HARMLESS:
        assert not found
    else:
        assert any(is_explained(f, mutation, mutant, lines) for f in found), (mutant, found)
