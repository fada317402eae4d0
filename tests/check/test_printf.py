import pickle

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.check.report import MAX_PRINTS


def printing(body, top="", **options):
    text = f"{top}\nvoid main() {{ uint i = gl_GlobalInvocationID.x;\n{body}\n}}"
    return gb.Kernel.from_source(text, **options)


@pytest.mark.parametrize("check", [False, True])
def test_lines_come_in_order_of_invocation(each_api, check, capsys):
    top = "layout(std430, binding = 0) readonly buffer X { float x[]; };"
    body = 'printf("x=%.1f at %u", x[i], i); if (i % 2u == 1u) printf("odd\\n");'
    kernel, x = printing(body, top, check=check), gb.asarray(np.arange(1000) / 2)
    expected = "".join(f"x={i / 2:.1f} at {i}\n" + "odd\n" * (i % 2) for i in range(1000))
    for _ in range(2):
        kernel.run(x=x)
        assert capsys.readouterr().out == expected


def test_x_counts_fastest(capsys):
    printing('printf("%u", gl_GlobalInvocationID);').run(global_size=(2, 3, 2))
    expected = [f"{x}, {y}, {z}" for z, y, x in np.ndindex(2, 3, 2)]
    assert capsys.readouterr().out.splitlines() == expected


CASES = [
    ('"%d %i %u %x %#X %o", -5, 6, 4000000000u, -1, 255u, 8', "-5 6 4000000000 ffffffff 0XFF 10"),
    ('"%f %e %g|%8.2f|%-4d|%+d %03u", 1.5, 1.5, 0.1, 2.0, 7, 7, 7u',
     "1.500000 1.500000e+00 0.1|    2.00|7   |+7 007"),
    ('"%.1f; %v2d; %u; %d", vec4(1, 2, 3, 4), ivec2(-1, 2), uvec3(3u), bvec2(true, false)',
     "1.0, 2.0, 3.0, 4.0; -1, 2; 3, 3, 3; 1, 0"),
    ('"%d %.1f %d", 2.5, 3, 4000000000u', "2.5 3.0 4000000000"),
    ('"%f %f", uintBitsToFloat(0x7f800000u + i), uintBitsToFloat(0x7fc00000u + i)', "inf nan"),
    ('"100%% \\"main\\" // gl_WorkGroupID /* barrier() {0} ??/ \\\\ é\\tTWO,)"',
     '100% "main" // gl_WorkGroupID /* barrier() {0} ??/ \\ é\tTWO,)'),
    ('"joined " "text %d", TWO', "joined text 2"),
    ('"%u then %u", i++, noisy(i)', "inner\n0 then 1"),
]  # fmt: skip


def test_formats(each_api, capsys):
    top = """#define TWO 2
        #define SHOW(v) printf("%u", v)
        uint noisy(uint v) { printf("inner"); return v; }"""
    body = "".join(f"printf({arguments});\n" for arguments, _ in CASES) + "SHOW(i); LAST;"
    kernel = printing(body, top, defines={"LAST": 'printf("main")'})
    pickle.loads(pickle.dumps(kernel)).run(global_size=1)
    assert capsys.readouterr().out == "".join(f"{text}\n" for _, text in CASES) + "1\nmain\n"


def test_the_cap(capsys):
    printing('printf("%u", i);').run(global_size=MAX_PRINTS + 123)
    *lines, last = capsys.readouterr().out.splitlines()
    numbers = list(map(int, lines))
    assert len(numbers) == MAX_PRINTS and numbers == sorted(set(numbers))
    assert "123 more lines were dropped" in last


def test_lines_come_before_a_check_error(capsys):
    top = "layout(std430, binding = 0) buffer X { float x[]; };"
    with pytest.raises(gb.CheckError):
        printing('printf("%u", i); x[i + 1u] = 0.0;', top, check=True).run(x=gb.zeros(2))
    assert capsys.readouterr().out == "0\n1\n"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('printf("%s", i)', "printf has no %s"),
        ('printf("50%")', "printf has no %"),
        ('printf("%u %u", i)', "takes 2 values, but is given 1"),
        ("printf(i)", "takes a format first"),
        ("printf()", "takes a format first"),
        (f'printf("{"%u" * 17}"{", i" * 17})', "the limit is 16"),
        ('printf("%f", mat2(1.0))', "printf takes floats"),
        ('printf("%f", missing)', "missing"),
    ],
)
def test_bad_calls_name_their_line(call, message):
    with pytest.raises(gb.CompileError, match=message) as caught:
        printing(f"{call};", name="mine.cs").run(global_size=1)
    assert (caught.value.file, caught.value.line) == ("mine.cs", 3)


def test_beside_every_header(each_api, capsys):
    headers = sorted(path.name for path in gb.include_dir().glob("helpers*.h"))
    top = "".join(f'#include "{name}"\n' for name in headers)
    printing('printf("%x", pack4_u8(uvec4(1, 2, 3, 4)));', top, check=True).run(global_size=1)
    assert capsys.readouterr().out == "4030201\n"
