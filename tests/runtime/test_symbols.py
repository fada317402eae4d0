"""Whatever code does with symbols, a tape gives what that code gives, or else nothing."""

import operator
import random
from contextvars import copy_context

import numpy as np
import pytest

from gles_backend.symbolic.sizes import Size, power_of_two, typical
from gles_backend.symbolic.tape import Tape, current_tape
from gles_backend.tensor import views
from gles_backend.tensor.layout import dense

STEPS = [
    *(operator.add, operator.sub, operator.mul, operator.mul, min, max),
    lambda a, b: a // b if b else -a,
    lambda a, b: a % b if b else abs(a),
    lambda a, b: power_of_two(a) >> 1,
    lambda a, b: a if a == b or a % 4 else b,
]


def tape_of(function, *sizes):
    def run():
        current_tape.set(tape := Tape(sizes))
        tape.finish(function(*(Size(tape, at) for at in range(len(sizes)))))
        return lambda others: tape.evaluate(*others)

    return copy_context().run(run)


def test_random_programs():
    served = 0
    for seed in range(150):

        def program(*sizes, seed=seed):
            choose, values = random.Random(seed).choice, [*sizes, 0, 1, -1, 4, 12]
            for _ in range(10):
                values.append(choose(STEPS)(choose(values), choose(values)))
            return tuple(values)

        evaluate = tape_of(program, 6, 9)
        for sizes in np.random.default_rng(seed).integers(0, 20, (20, 2)).tolist():
            if (result := evaluate(sizes)) is not None:
                assert result == program(*sizes), (seed, sizes)
                served += 1
    assert served > 500


def test_views():
    def view(length, start, stop):
        rows = views.index(dense((length, 8), np.dtype("float32")), slice(start, stop))
        return rows, rows.span.start, rows.span.stop

    cases = np.random.default_rng(0).integers((0, -9, -9), 9, (150, 3)).tolist()
    for evaluate in [tape_of(view, *sizes) for sizes in cases[:40]]:
        results = [(evaluate(sizes), view(*sizes)) for sizes in cases]
        assert all(ours == theirs for ours, theirs in results if ours)
        assert any(ours for ours, _ in results)


@pytest.mark.parametrize(
    "unaware",
    [int, float, str, range, np.float32, lambda n: f"{n:3}", lambda n: n / 2, lambda n: n * 0.5],
)
def test_what_needs_a_real_integer_pins_it(unaware):
    evaluate = tape_of(lambda n, other: (unaware(n), other + 1), 5, 5)
    assert evaluate((5, 8)) == (unaware(5), 9)
    assert evaluate((6, 5)) is None


def test_a_symbol_enters_no_cache_and_does_not_outlive_its_tape():
    kept = []
    tape_of(kept.append, 5)
    with pytest.raises(TypeError, match="unhashable"):
        hash(kept[0])
    with pytest.raises(AttributeError):
        int(kept[0])


def test_a_typical_size_holds_up_to_the_next_power_of_two():
    evaluate = tape_of(lambda n, other: (typical(49 * n), other), 5, 3)
    assert [evaluate((n, 100)) for n in (4, 5, 8, 9)] == [None, (392, 100), (392, 100), None]
