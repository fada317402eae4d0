"""Every pair of dtype and GLSL type, and the shapes that vectors and matrices take."""

import functools
import warnings

import numpy as np
import pytest

import gles_backend as gb
from tests.support import DTYPES, assert_same, dialect, sample

WIDE = ["float64", "int64", "uint64"]
STORED = {"float": "float32", "int": "int32", "uint": "uint32", "bool": "bool"}


def kernel_of(members, body, before="", **options):
    return gb.Kernel.from_source(
        f"""{before} layout(std430) buffer B {{ {members}; }};
        void main() {{ uint i = gl_GlobalInvocationID.x; {body}; }}""",
        **{"check": True, **options},
    )


@functools.cache
def exchange(scalar, form):
    """Shows in `seen` what it finds in `x`, and leaves `given` there."""
    members, x = {
        "alone": (f"{scalar} x[]", "x[i]"),
        "member": (f"vec4 unused; {scalar} x[]", "x[i]"),
        "field": ("S x[]", "x[i].a"),
    }[form]
    return kernel_of(
        members,
        f"seen[i] = {x}; {x} = given[i]",
        f"""struct S {{ {scalar} a; int b; }};
        layout(std430) buffer Seen {{ {scalar} seen[]; }};
        layout(std430) buffer Given {{ {scalar} given[]; }};""",
        check=False,
    )


def meaning(dtype, scalar, is_field):
    """The manual's table."""
    if scalar == "float":
        return "value" if dtype.kind == "f" and (is_field or dtype.itemsize > 2) else "refused"
    if dtype.kind == "f":
        return "bits" if dtype.itemsize == 2 and scalar != "bool" and not is_field else "refused"
    is_value = scalar == "bool" or dtype.itemsize == 8 or (is_field and dtype.itemsize < 4)
    return "value" if is_value else "bits"


@pytest.mark.parametrize(
    "form",
    [
        "alone",
        pytest.param("member", marks=pytest.mark.slow),
        pytest.param("field", marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize("scalar", STORED)
def test_every_dtype_with_every_type(scalar, form):
    stored = np.dtype(STORED[scalar])
    for dtype in map(np.dtype, [*DTYPES, *WIDE]):
        source = dtype
        if dtype.name in ("int64", "uint64"):
            source = "uint32" if scalar != "int" else "uint16" if dtype.kind == "u" else "int32"
        first, second = (sample(8, source, seed).astype(dtype) for seed in (1, 2))
        whole = np.zeros(8, [("b", "i4"), ("a", dtype)]) if form == "field" else first.copy()
        x = whole["a"] if form == "field" else whole
        x[...] = first
        rule = meaning(dtype, scalar, form == "field")
        if rule == "refused":
            with pytest.raises(gb.ArgumentError, match=f"^x.* {dtype}"):
                exchange(scalar, form).run(x=whole, seen=np.zeros(8, stored), given=[0] * 8)
            continue
        convert = np.ndarray.view if rule == "bits" else np.ndarray.astype
        given = convert(second, stored)
        seen = np.zeros_like(given)
        exchange(scalar, form).run(x=whole, seen=seen, given=given, global_size=len(given))
        assert_same(seen, convert(first, stored))
        if scalar == "bool":  # a driver may write any number but 0 for true
            assert_same(x != 0, given)
        else:
            assert_same(x, convert(given, dtype))


def test_unsigned_results_are_not_negative(each_api):
    d = np.arange(1, 4)
    kernel = kernel_of("uint d[]", "d[i] *= 2654435761u")
    kernel.run(d=d)
    assert d.tolist() == [2654435761, 1013904226, 3668339987]
    for wrong in (-1, 2**32):
        with pytest.raises(gb.ArgumentError, match=rf"d is a uint\[\]: {wrong} does not fit"):
            kernel.run(d=np.array([wrong]))


@pytest.mark.parametrize(
    ("element", "shape"), [("bool", (7,)), ("bool", (2, 3)), ("bvec3", (5, 3))]
)
def test_each_bool_is_an_element(element, shape):
    kernel = kernel_of(
        f"{element} m[]", "m[i] = !m[i]" if element == "bool" else "m[i] = not(m[i])"
    )
    old = sample(shape, "bool")
    for m in (old.copy(), gb.asarray(old)):
        kernel.run(m=m)
        assert_same(m, ~old)


def test_a_struct_with_a_bool():
    kernel = kernel_of(
        "S s[]", "s[i].x += float(s[i].on); s[i].on = !s[i].on", "struct S { bool on; float x; };"
    )
    s = np.array([(True, 1), (False, 2), (True, 3)], [("on", bool), ("x", float)])
    kernel.run(s=s)
    assert s.tolist() == [(False, 2), (True, 2), (False, 4)]


@pytest.mark.parametrize("members", ["vec4 p[]", "vec4 unused; vec4 p[]"])
def test_rows_that_split_vectors(members):
    kernel = kernel_of(members, "p[i].x += 100.0")
    with pytest.warns(UserWarning, match=r"p has the shape \(4, 3\).*no whole vec4s") as caught:
        kernel.run(p=np.zeros((4, 3), "float32"))
    assert caught[0].filename == __file__
    with (
        pytest.raises((UserWarning, gb.ArgumentError), match=r"\(5, 3\)"),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("error")
        kernel.run(p=np.zeros((5, 3)))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for shape in [(12,), (3, 4), (2, 8), (12, 1), (2, 2, 4)]:
            kernel.run(p=(p := np.zeros(shape, "float32")))
            assert p.ravel().tolist() == [100, 0, 0, 0] * (p.size // 4)


@pytest.mark.parametrize("shape", [(4, 4), (4, 3), (2, 3, 4), (2, 3, 3), (3, 4)])
def test_vec3_with_and_without_its_gap(shape):
    kernel, old = kernel_of("vec3 p[]", "p[i] = p[i].zxy"), sample(shape)
    expected = old[..., [2, 0, 1, 3][: shape[-1]]]
    for p in (old.copy(), gb.asarray(old), gb.asarray(old.T).T):
        kernel.run(p=p)
        assert_same(p, expected)
    with pytest.raises(gb.ArgumentError, match=r"shape \(N, 3\)"):
        kernel.run(p=gb.zeros((4, 5)))


def test_matrices_by_rows_or_as_they_are_stored():
    kernel = kernel_of("mat3 m[]", "m[i][0][1] = m[i][2][0]")
    rows, columns = sample((2, 3, 3)), sample((2, 3, 4))
    old_rows, old_columns = rows.copy(), columns.copy()
    kernel.run(m=rows)
    kernel.run(m=columns)
    old_rows[:, 1, 0], old_columns[:, 0, 1] = old_rows[:, 0, 2], old_columns[:, 2, 0]
    assert_same(rows, old_rows)
    assert_same(columns, old_columns)


def test_a_grid_of_vectors_gives_a_launch_of_its_shape():
    kernel = kernel_of(
        "vec3 p[]", "p[gl_GlobalInvocationID.y * 3u + i] = vec3(gl_GlobalInvocationID)"
    )
    kernel.run(p=(p := gb.zeros((2, 3, 3))))
    assert p.numpy().tolist() == [[[x, y, 0] for x in range(3)] for y in range(2)]


def test_a_start_value_is_the_same_in_every_run():
    kernel = kernel_of(
        "uint next", "d[i] = atomicAdd(next, 1u)", "layout(std430) buffer D { uint d[]; };"
    )
    for _ in range(3):
        kernel.run(next=5, d=(d := gb.zeros(1, "uint32")))
        assert d.item() == 5


@pytest.mark.parametrize(
    ("scalar", "value", "old", "result"),
    [
        ("float", "0.1", [0.1, 1e300, 0.3, 1e300], float(np.float32(0.1))),
        pytest.param("int", "-7", [2**32 - 7, -(2**62), 2**40, 3], -7, marks=pytest.mark.slow),
        pytest.param("uint", "7u", [2**32 + 7, -1, -5, 2**50], 7, marks=pytest.mark.slow),
    ],
)
def test_the_old_contents_of_a_wide_output_do_not_matter(scalar, value, old, result):
    prefix = scalar[0].strip("f")
    image = f"layout(r32{scalar[0].replace('u', 'ui')}) writeonly uniform {prefix}image2D b;"
    for kernel in [
        kernel_of(f"{scalar} b[]", f"b[i] = {value}"),
        kernel_of(f"float unused; writeonly {scalar} b[]", f"b[i] = {value}"),
        kernel_of("int unused", f"imageStore(b, ivec2(i, 0), {prefix}vec4({value}))", image),
    ]:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            kernel.run(b=(b := np.array([old])), global_size=2)
        assert b.tolist() == [[result, result, *old[2:]]]


@pytest.mark.parametrize(
    ("before", "members", "body", "named"),
    [
        ("", "double d[]", "d[i] += 1.0", r"d is a double\[\]"),
        ("", "float x; dvec2 d[]", "d[i].x += 1.0", r"d is a dvec2\[\]"),
        ("struct S { dmat2 m; };", "S d[]", "d[i].m[0].x += 1.0", r"d\[0\]\.m is a dmat2"),
        ("uniform double d;", "float x", "if (d > 0.0) barrier()", "d is a double"),
    ],
)
def test_types_that_cannot_be_set(open_device, before, members, body, named):
    with open_device(api="gl"), pytest.raises(gb.ArgumentError, match=named):
        kernel_of(members, body, before, local_size=1).run(d=np.zeros(4), global_size=1)


def test_a_shift_that_does_not_suit_its_type():
    kernel = dialect("""
        SHADER_PARAMS_DECLARATION { VectorAttributes a_attrs; };
        TENSOR_DECLARATION(1, A, vec4, a_ptr, a_shift, 2, restrict);
        void main() { a_ptr[a_attrs.offset_first_element_in_bytes >> a_shift].x = 1.0; }""")
    with pytest.warns(UserWarning, match=r"a_shift is 2, but a buffer of vec4\[\] needs 4"):
        kernel.run(a=gb.zeros(4))


def test_a_wide_output_of_rank_0():
    kernel_of("float total", "total = 0.1").run(total=(total := np.array(0.1)), global_size=1)
    assert float(total) == float(np.float32(0.1))
