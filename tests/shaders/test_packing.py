"""The shader's packing functions, their NumPy twins, and NumPy's own conversions."""

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.glsl.probes import converts_halves_exactly
from tests.support import HEADER, assert_same

ALL_HALVES = np.arange(65536, dtype=np.uint16).view(np.float16)


def converter(source, target, function):
    return gb.Kernel.from_source(f"""{HEADER}
        TENSOR_DECLARATION(1, srcBuffer, {source}, src_ptr, src_shift, 2, readonly);
        TENSOR_DECLARATION(2, dstBuffer, {target}, dst_ptr, dst_shift, 2, writeonly);
        void main() {{
            dst_ptr[gl_GlobalInvocationID.x] = {function}(src_ptr[gl_GlobalInvocationID.x]);
        }}""")


def hard_floats():
    """Every float16, every tie between two, and the float32 on either side of those."""
    finite = np.sort(ALL_HALVES[np.isfinite(ALL_HALVES)].astype(np.float64))
    ties = np.concatenate([(finite[1:] + finite[:-1]) / 2, [65520, -65520]]).astype(np.float32)
    near = [np.nextafter(ties, np.float32(way)) for way in (np.inf, -np.inf)]
    values = np.concatenate([ALL_HALVES, ties, *near, np.float32([1e-30, 1e-40, 3e38, -1e9])])
    return np.resize(values, values.size + -values.size % 8)


def assert_same_bits(actual, expected):
    """NaN only has to stay NaN."""
    is_nan, bits = np.isnan(expected), f"u{expected.itemsize}"
    assert_same(np.isnan(actual), is_nan)
    assert_same(actual.view(bits)[~is_nan], expected.view(bits)[~is_nan])


# The host offers the driver's own conversion only where a tensor is float16.
@pytest.mark.parametrize("stored", ["float16", "uint32"], ids=["native", "portable"])
@pytest.mark.usefixtures("each_api")
class TestHalves:
    def test_unpack_every_bit_pattern(self, stored):
        floats = np.zeros(65536, np.float32)
        converter("uvec4", "vec4[2]", "unpack8_half").run(src=ALL_HALVES.view(stored), dst=floats)
        assert_same_bits(floats, ALL_HALVES.astype(np.float32))
        twin = gb.packing.unpack_half(ALL_HALVES.view(np.uint32))
        assert_same_bits(floats, twin.astype(np.float32))

    def test_pack_rounds_to_nearest_even(self, stored):
        floats = hard_floats()
        halves = gb.empty(floats.size, "float16")
        converter("vec4[2]", "uvec4", "pack8_half").run(src=floats, dst=halves.view(stored))
        with np.errstate(over="ignore", invalid="ignore"):
            assert_same_bits(halves.numpy(), floats.astype(np.float16))
        assert_same_bits(halves.numpy(), gb.packing.pack_half(floats).view(np.float16))


def test_a_driver_that_truncates(monkeypatch):
    """Every shader, the probe included, gets a packHalf2x16 that drops the low bits."""
    macro = "#define packHalf2x16(v) packHalf2x16(uintBitsToFloat(floatBitsToUint(v) >> 13 << 13))"
    with gb.Device(check=False) as device:
        program = device._driver.program
        monkeypatch.setattr(
            device._driver, "program", lambda text: program(text.replace("\n", f"\n{macro}\n", 1))
        )
        assert not converts_halves_exactly(device)
        floats = hard_floats()
        with np.errstate(over="ignore", invalid="ignore"):
            assert_same_bits(gb.astype(floats, "float16").numpy(), floats.astype(np.float16))


@pytest.mark.usefixtures("each_api")
def test_bytes_do_not_spill(rng):
    values = rng.integers(0, 1024, (5, 8), np.uint32)
    words, back = np.zeros((5, 2), np.uint32), np.zeros_like(values)
    converter("uvec4", "uint", "pack4_u8").run(src=values, dst=words)
    converter("uint", "uvec4", "unpack4_u8").run(src=words, dst=back)
    assert_same(back, values % 256)
    assert_same(words, gb.packing.pack_u8(values))
    assert_same(gb.packing.unpack_u8(words), back.astype(np.uint8))


def test_twins_pad_the_last_axis_with_zeros():
    values = np.arange(1, 7).reshape(3, 2).T
    assert gb.packing.pack_u8(values).tolist() == [[0x050301], [0x060402]]
    assert gb.packing.unpack_half(gb.packing.pack_half(values)).tolist()[1] == [2, 4, 6, 0]
    with pytest.raises(gb.ArgumentError, match="integers"):
        gb.packing.pack_u8([0.5])


def test_a_word_has_32_bits():
    assert gb.packing.unpack_u8([-1, 2**32 - 1]).tolist() == [255] * 8
    for word in (2**32, -(2**31) - 1):
        with pytest.raises(OverflowError, match="does not fit"):
            gb.packing.unpack_half([word])
