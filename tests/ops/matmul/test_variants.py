"""Every shader variant, on whichever driver there is, and the choice among them."""

from dataclasses import replace

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.gl.device import driver_of
from gles_backend.ops.matmul import dispatch, variants
from gles_backend.ops.matmul.parameters import Depthwise, Direct
from gles_backend.ops.matmul.tiles import Tiled
from gles_backend.ops.matmul.variants import LONGEST_SUM
from gles_backend.runtime.family import MALI, NVIDIA, SOFTWARE, choose_family
from gles_backend.runtime.tuning import tuned
from tests.products import check, check_conv, upload
from tests.support import assert_same, sample

SHAPES = [Tiled(*tile[:3], slices=tile.slices) for tile in NVIDIA.tiles]
TILES = pytest.mark.parametrize(
    "tile", SHAPES, ids=lambda t: f"{t.tile} {t.register_tile} {t.depth}"
)


@pytest.fixture
def force(monkeypatch, pretending):
    """Makes every product take one variant."""
    with pretending("gpu") as device:

        def use(variant):
            monkeypatch.setattr(variants, "choose", lambda product: variant)

        driver_of(device).plans.clear()
        yield use
        driver_of(device).plans.clear()


def check_product(rows, inner, columns, left="dense", right="dense", dtype="float32"):
    a, b = sample((rows, inner), dtype, 1), sample((inner, columns), dtype, 2)
    check(lambda out: upload(a, left) @ upload(b, right), np.matmul, a, b)


@TILES
def test_tile_with_vectors_and_edges(force, tile):
    force(tile)
    check_product(tile.tile[0] + 12, 44, tile.tile[1] + 20)
    check_product(12, LONGEST_SUM, 12)  # the same shader, within llvmpipe's loop budget


@pytest.mark.parametrize("tile", [SHAPES[5], SHAPES[-1]])
def test_tile_keeps_the_last_vector_of_a_row(force, tile):
    """Invocations past the edge stand on that vector too."""
    force(tile)
    check_conv((1, 64, 14, 14), (128, 64, 1, 1))


@pytest.mark.parametrize("tile", [tile for tile in SHAPES if tile.slices in (2, 8)])
def test_slices_share_out_the_addends_of_a_window(force, tile):
    force(tile)
    check_conv((2, 17, 9, 7), (37, 17, 3, 3), view="transposed", pads=(1, 1, 1, 1), is_fused=True)


@pytest.mark.exhaustive
@TILES
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_tile_with_every_access(force, tile, dtype):
    force(tile)
    for left, right, extra in [
        ("transposed", "transposed", 0),
        ("transposed", "dense", 1),
        ("dense", "transposed", 1),
    ]:
        check_product(140 + extra, 44 + extra, 148 + extra, left, right, dtype)
    check_conv((2, 7, 9, 8), (140, 7, 3, 3), dtype, pads=(1, 1, 1, 1), is_fused=True)
    check_conv((1, LONGEST_SUM // 4, 4, 5), (12, LONGEST_SUM // 4, 2, 2), dtype)


@pytest.mark.parametrize(("dtype", "extra"), [("float16", 0), ("float32", 1)])
def test_transposed_tiles_in_parts(force, dtype, extra):
    force(replace(SHAPES[-1 if extra else 5], parts=3 if extra else 11))
    check_product(44 + extra, 700 + extra, 68 + extra, "transposed", "transposed", dtype)


@pytest.mark.parametrize(
    ("variant", "right"),
    [
        (Direct((1, 4), 4, 128, threads=128), "transposed"),
        (Direct((8, 4), 4, 128, threads=16, parts=3), "dense"),
        (Direct((16, 32), 4, 8), "dense"),
        pytest.param(Direct((32, 32), 1, 8), "transposed", marks=pytest.mark.slow),
    ],
    ids=["threads along k", "threads across", "software", "software, largest"],
)
def test_direct(force, variant, right):
    force(variant)
    check_product(37, LONGEST_SUM, 44, right=right)


@pytest.mark.parametrize("side", [15, 16], ids=["left", "right"])
def test_either_operand_as_texels(pretending, side):
    with pretending("software"):
        check_conv((1, 64, side, side), (250, 64, 1, 1), is_fused=True)


def test_depthwise_with_several_lines(force):
    force(Depthwise(4))
    check_conv((2, 3, 11, 8), (3, 1, 3, 3), groups=3, pads=(1, 1, 1, 1), is_fused=True)


@pytest.mark.parametrize(
    ("window", "options"),
    [
        ((9, 11), {}),
        ((5, 7), {}),
        ((8, 3), {"stride": (2, 2), "dilation": (2, 1), "view": "flipped"}),
    ],
)
def test_wide_depthwise(pretending, window, options):
    with pretending("gpu"), gb.profile() as p:
        shapes = (2, 3, 21, 10), (6, 1, *window)
        check_conv(*shapes, groups=3, pads=(4, 5, 3, 2), is_fused=True, **options)
    assert "conv2d_depthwise_wide.cs" in [dispatch.shader for dispatch in p.dispatches]


@pytest.mark.parametrize(("rows", "inner", "columns"), [(64, 384, 196), (128, 768, 768)])
def test_a_small_layer_takes_one_dispatch(pretending, rows, inner, columns):
    with pretending("gpu"), gb.profile() as p:
        check_product(rows, inner, columns)
    assert [d.shader for d in p.dispatches if "matmul" in d.shader] == ["matmul_tiled.cs"]


def test_a_large_float16_matrix_without_vectors_is_read_in_parts(pretending, monkeypatch):
    monkeypatch.setattr(variants, "CACHED_ELEMENTS", 1000)
    with pretending("gpu"), gb.profile() as p:
        check_product(1, 4099, 1101, dtype="float16")
    assert "matmul_finish.cs" in [dispatch.shader for dispatch in p.dispatches]


def test_software_renderers_get_no_barriers(pretending, monkeypatch):
    chosen, choose = [], variants.choose
    monkeypatch.setattr(variants, "choose", lambda p: chosen.append(choose(p)) or chosen[-1])
    with pretending("software"):
        result = gb.full((65, 11), 1.0) @ gb.full((11, 67), 2.0)
    assert_same(result, np.full((65, 67), 22, "float32"))
    assert [(type(variant), variant.threads) for variant in chosen] == [(Direct, 1)]


@pytest.mark.slow
@pytest.mark.parametrize("family", [MALI, NVIDIA, SOFTWARE], ids=lambda family: family.name)
def test_every_rival_is_right(monkeypatch, tmp_path, family):
    """The race is held, and then each of its candidates wins in turn."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    offered = []
    device = gb.Device(tune=True, check=False)
    choose_family(device, family)
    cases = [
        lambda: check_product(36, 520, 40, right="transposed"),
        lambda: check_product(1, 2100, 12, right="transposed"),
        lambda: check_conv((1, 60, 5, 8), (12, 60, 3, 3), pads=(1, 1, 1, 1)),
        lambda: check_conv((1, 3, 21, 8), (3, 1, 3, 3), groups=3, pads=(1, 1, 1, 1)),
    ]
    with device:
        for case in cases:
            monkeypatch.setattr(dispatch, "tuned", lambda *a: offered.append(a[1]) or tuned(*a))
            case()
            assert len(offered[-1]) > 1
            for candidate in offered[-1]:
                driver_of(device).plans.clear()
                monkeypatch.setattr(dispatch, "tuned", lambda *_, candidate=candidate: candidate)
                case()
    device.close()
    assert len(list(tmp_path.glob("gles-backend/tuning/*"))) == len(cases)
