import numpy as np
import pytest

import gles_backend as gb
from gles_backend.gl.device import driver_of
from gles_backend.ops.indexing.embedding import gather_unchecked, out_of_range
from gles_backend.runtime.plan import planned
from tests.networks import assert_takes_any_view, reference, scattered
from tests.support import assert_same, sample


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8", "bool"])
def test_rows(rng, dtype):
    table, indices = sample((11, 7), dtype), rng.integers(0, 11, (3, 5))
    expected = reference("embedding", indices, table).astype(dtype)
    assert_same(gb.nn.embedding(indices, table), expected)
    assert_same(gb.nn.embedding(gb.asarray(indices), table), expected)


def test_bits_are_kept():
    bits = np.array([[0x7FA00001, 1, 0x80000000]], np.uint32)
    assert_same(gb.nn.embedding([0], bits.view("f4")).view("uint32"), bits)


def test_scalar_empty_and_narrow_indices():
    table = sample((300, 8))
    assert_same(gb.nn.embedding(3, table), table[3])
    assert gb.nn.embedding([], table).shape == gb.nn.embedding(gb.zeros(0, "int32"), table).shape
    narrow = np.array([[255, 0, 128]], "uint8")
    assert_same(gb.nn.embedding(scattered(narrow)[0], table), table[narrow])


@pytest.mark.parametrize(
    ("wrong", "dtype"), [(5, "int32"), (-1, "int32"), (-(2**31), "int32"), (2**32 - 1, "uint32")]
)
@pytest.mark.parametrize("place", [np.asarray, gb.asarray])
@pytest.mark.parametrize("count", [1000, 9000], ids=["read back", "checked by a shader"])
def test_an_index_out_of_range_raises_and_writes_nothing(wrong, dtype, place, count):
    indices, out = np.zeros(count, dtype), gb.full((count, 2), 9.0)
    indices[777] = wrong
    with pytest.raises(IndexError, match=f"index {wrong} is out of range for a table of 5"):
        gb.nn.embedding(place(indices), sample((5, 2)), out=out)
    assert (out.numpy() == 9).all()


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_gather_along_any_axis(rng, axis):
    x = sample((4, 5, 6))
    indices = rng.integers(-x.shape[axis], x.shape[axis], (2, 9))
    assert_same(gather_unchecked(x, indices, axis=axis), np.take(x, indices, axis))
    assert out_of_range(indices, size=x.shape[axis]).item() == 0


def test_gather_flags_within_a_larger_plan():
    @planned
    def doubled(x, indices):
        return gather_unchecked(x, indices, axis=0) * 2, out_of_range(indices, size=len(x))

    for index, value, is_wrong in [(-3, 2, 0), (3, 0, 1), (2, 6, 0), (-4, 0, 1)]:
        result, flag = doubled(gb.asarray([1, 2, 3]), gb.asarray([index]))
        assert (result.item(), flag.item()) == (value, is_wrong)


def test_views():
    x, indices = sample((3, 5, 7), "float16"), np.array([4, 0, -1, 2])
    assert_takes_any_view(
        lambda x, out: gather_unchecked(x, indices, axis=1, out=out), x, x[:, indices]
    )


def test_out_may_hold_the_indices(rng):
    table, indices = sample((9, 4), "int32"), rng.integers(0, 9, 2000)
    out = gb.empty((2000, 4), "int32")
    out.reshape(-1)[-2000:] = indices[::-1]
    assert_same(gb.nn.embedding(out.reshape(-1)[:-2001:-1], table, out=out), table[indices])


@pytest.mark.parametrize(
    ("shape", "axis", "count"), [((200, 12), 0, 50), ((3, 1500), 0, 4), ((3, 1500), 1, 1100)]
)
def test_past_the_binding_limit(pretending, rng, shape, axis, count):
    x, indices = sample(shape), rng.integers(-shape[axis], shape[axis], count)
    with pretending("small gpu", 4096):
        assert_same(gather_unchecked(x, indices, axis=axis), np.take(x, indices, axis))


@pytest.mark.slow
def test_a_table_of_147_mib(minimum_device, rng):
    table, indices = sample((50257, 768)), np.array([0, 50256, *rng.integers(0, 50257, 99)])
    assert_same(gb.nn.embedding(indices, table), table[indices])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"padding_idx": 0}, "padding_idx only affects gradients"),
        ({"sparse": True}, "sparse"),
        ({"scale_grad_by_freq": True}, "scale_grad_by_freq"),
        ({"max_norm": 1.0}, "max_norm"),
        ({"input": [0.0]}, "give integers"),
        ({"input": [2**40]}, "out of range"),
        ({"weight": [1.0]}, "weight has shape"),
        ({"weight": np.zeros((0, 2))}, "out of range"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(gb.ArgumentError, match=message):
        gb.nn.embedding(**{"input": [0], "weight": [[1.0]], **options})


@pytest.mark.parametrize(
    "write",
    [
        lambda indices: indices.__iadd__(2),
        lambda indices: indices.view("uint8").__setitem__(4, 3),
        gb.jit(lambda indices: indices.__imul__(3)),
        lambda indices: gb.Kernel.from_source(
            "buffer B { int at[]; }; void main() { at[gl_GlobalInvocationID.x] += 2; }"
        ).run(at=indices),
    ],
)
def test_indices_are_waited_for_once_and_again_after_a_write(device, monkeypatch, write):
    table, indices, reads = gb.asarray([5.0, 6.0, 7.0]), gb.asarray(np.int32([0, 1])), []
    driver, start = driver_of(device), driver_of(device).start_download
    monkeypatch.setattr(driver, "start_download", lambda part: reads.append(1) or start(part))
    assert [table[indices].tolist() for _ in range(3)] == [[5, 6]] * 3
    assert len(reads) == 1 or device.check
    with pytest.raises(IndexError):
        table[:1][indices]
    write(indices)
    for _ in range(2):
        with pytest.raises(IndexError, match="index 3 is out of range"):
            table[indices]
