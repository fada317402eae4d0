"""The estimate's terms, on shaders that one unit plainly bounds."""

import math
from dataclasses import replace

import pytest

import gles_backend as gb
from gles_backend.chips.report import Report
from gles_backend.debug.estimate import Machine, estimate_launch

SIZE = 1 << 16
SHADER = """layout(local_size_x = 64) in;
layout(std430) readonly buffer X { vec4 x[]; };
layout(std430) writeonly buffer Y { vec4 y[]; };
uniform int steps, taps;
void main() {
    uint i = gl_GlobalInvocationID.x;
    vec4 v = x[i];
    for (int k = 0; k < steps; ++k)
        for (int j = 0; j < 16; ++j) v = v * 0.5 + 1.0;
    for (int k = 0; k < taps; ++k) v += x[(i + uint(k)) * 4u % 65536u];
    y[i] = v;
}"""


@pytest.fixture(autouse=True)
def without_compilers(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("GLES_BACKEND_MESA", raising=False)


@pytest.fixture(scope="module")
def count():
    with gb.Device(limits="mali-g610", check=False):
        kernel, x, y = gb.Kernel.from_source(SHADER), gb.ones(4 * SIZE), gb.empty(4 * SIZE)

    def counted(steps=0, taps=0, size=SIZE):
        with gb.debug.cost() as c:
            kernel.run(x=x, y=y, steps=steps, taps=taps, global_size=size)
        return c

    return counted


def test_what_bounds_it(count):
    copy = count().estimate("mali-g610")
    assert copy.bound == "memory" and copy.limit == pytest.approx(32 * SIZE / 27e9)
    assert copy.limit + 41e-6 < copy.seconds < 1.3 * copy.limit + 41e-6
    sums = count(steps=100).estimate("mali-g610")
    assert sums.bound == "arithmetic" and sums.limit == pytest.approx(12800 * SIZE / 470e9)
    assert sums.limit < sums.seconds < 1.1 * sums.limit
    assert count(taps=25).estimate("raspberry-pi-5").bound == "load/store"
    assert count(taps=1000, size=64).estimate("mali-g610").bound == "latency"
    assert count(size=64).estimate("mali-g610").bound == "dispatch"


def test_a_longer_filter_takes_longer(count):
    short, long = (count(taps=n, size=4096).estimate("raspberry-pi-5").seconds for n in (25, 1089))
    assert 35 < long / short < 1089 / 25


def test_it_names_its_sources_and_what_it_lacks(count):
    text = str(count().estimate("mali-g610"))
    assert text.startswith("estimate for mali-g610, not a timing") and "470 GFLOP/s: clpeak" in text
    assert "Spills and occupancy are left out" in text and "another GPU's" not in text
    assert "another GPU's" in str(count().estimate("adreno-750", gflops=1000, gbps=50))


def test_a_chip_without_rates_takes_the_users(count):
    c = count()
    for chip, missing in ("adreno-630", "gflops and gbps"), ("mali-g52", "gbps"):
        estimate = c.estimate(chip)
        assert (estimate.seconds, estimate.bound) == (None, None)
        assert f"Give {missing}," in str(estimate)
    assert c.estimate("mali-g52", gbps=2).limit == pytest.approx(32 * SIZE / 2e9)
    slow, quick = (c.estimate(gflops=100 * n, gbps=10 * n).seconds for n in (1, 2))
    assert slow == pytest.approx(2 * quick)


@pytest.mark.parametrize(
    ("chip", "rates", "message"),
    [
        ("mali", {}, "mali-g610"),
        (None, {"gbps": 1}, "both gflops and gbps"),
        *(("mali-g610", {"gflops": bad}, "positive") for bad in (0, -1, math.nan, math.inf, "1")),
    ],
)
def test_bad_arguments(count, chip, rates, message):
    with pytest.raises(gb.ArgumentError, match=message):
        count(size=64).estimate(chip, **rates)


def test_spills_and_occupancy_count(count):
    [work], machine = count(taps=25).launches, Machine(470e9, 910e9, 27e9, 13.5e9)
    fits = Report("mali-g610", 100, None, 1.0, 0, 0, None, {}, "")
    plain, spilling, half = (
        estimate_launch(work, machine, report).units
        for report in (fits, replace(fits, spills=20, fills=20), replace(fits, occupancy=0.5))
    )
    assert spilling["load/store"] > plain["load/store"] and spilling["memory"] == plain["memory"]
    assert half["latency"] == pytest.approx(2 * plain["latency"])
