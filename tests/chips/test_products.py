"""What products and convolutions cost on a Mali-G610, by its own compiler."""

import runpy

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.chips

FIGURES = runpy.run_path(str(ROOT / "tools/product_figures.py"))


@pytest.mark.parametrize(
    "name", ["1024³ product", "3×3, 64 channels at 56×56", "3×3, 256 at 14×14, float16"]
)
def test_memory_cycles_for_each_multiply_add(name):
    """Arm Compute Library's 3×3 convolution has 0.36 over its whole shader."""
    cycles = FIGURES["mali_cycles"](FIGURES["CASES"][name])
    assert 0 < cycles.whole_shader < 0.25
    assert 0 < cycles.inner_loop + cycles.packing < 0.125


@pytest.mark.parametrize("name", ["1024³ product", "3×3, 64 channels at 56×56"])
def test_16_bits_save_arithmetic_and_memory_cycles(name):
    cycles = FIGURES["mali_cycles"](FIGURES["CASES"][f"16-bit {name}"])
    assert 0.5 < cycles.arithmetic <= 0.6 and 0 < cycles.inner_loop + cycles.packing < 0.08
