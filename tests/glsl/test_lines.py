"""The preprocessor's rules hold whether the driver gets a shader's own text or its tokens."""

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.glsl.lines import split_lines

# A second block without a binding makes the host rewrite the shader.
AS_WRITTEN = "buffer B { int result[]; };"
REWRITTEN = f"buffer A {{ int spare[]; }}; {AS_WRITTEN}"
either_way = pytest.mark.parametrize("blocks", [AS_WRITTEN, REWRITTEN], ids=["text", "tokens"])


def value_of(text, blocks=REWRITTEN, **options):
    result = np.zeros(1, np.int32)
    source = f"{text}\n{blocks}\nvoid main() {{ result[0] = VALUE; }}"
    gb.Kernel.from_source(source, name="a.cs", **options).run(result=result)
    return result[0]


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("ma\\\nin 0.\\\n7\nx", ["main 0.7", "", "", "x"]),
        ('#include \\\n"a.h"', ['#include "a.h"', ""]),
        ("a /\\\n/ b \\\n c\nd", ["a", "", "", "d"]),
        ("/* a *\\\n/ b\nc /* */", ["b", "", "c"]),
        ("a /* b\n*/ c", ["a", "c"]),
        ("#define A \\\n1 /* b\n*/ + 2\nc", ["#define A 1 + 2", "", "", "c"]),
        ("/* a\n*/ #define A /* b\n*/ 1\nc", ["", "#define A 1", "", "c"]),
        ('"//" "/*" // "\n*/', ['"//" "/*"', "*/"]),
        ("a\\", ["a"]),
    ],
)
def test_lines_are_joined_before_comments_go(text, codes):
    lines = split_lines("a.cs", text)
    assert [" ".join(line.code.split()) for line in lines] == codes
    assert [line.text for line in lines] == text.split("\n")


@either_way
def test_what_glsl_allows(blocks):
    text = """#if 0
        größe \\ don't
        #endif
        #if !defined(__PCPP__) && !defined(__DATE__)
        \f#define\vVALUE int(0.\\\n7e1)
        #endif"""
    assert value_of(text, blocks) == 7


@either_way
def test_a_define_is_never_overridden_in_silence(blocks):
    with pytest.raises(gb.CompileError, match=r"a\.cs:1: .*#ifndef VALUE"):
        value_of("#define VALUE 1", blocks, defines={"VALUE": 2})
    assert value_of("#define VALUE  2 ", blocks, defines={"VALUE": 2}) == 2


def test_the_driver_judges_the_directives_of_a_rewritten_shader(open_device):
    def outcome(blocks):
        try:
            return value_of("#if UNKNOWN\n#endif\n#define VALUE 1", blocks)
        except gb.CompileError as error:
            return error.file, error.line

    with open_device(api="gles"):
        assert outcome(REWRITTEN) == outcome(AS_WRITTEN)


def test_a_space_after_a_backslash():
    with pytest.raises(gb.CompileError, match=r"a\.cs:1: a backslash"):
        value_of("#define VALUE 3 \\ \n + 4")


def test_line_counts_in_the_authors_file():
    assert value_of('#include "helpers_cs.h"\n#define VALUE __LINE__', AS_WRITTEN) == 4


def test_an_unclosed_brace_is_not_blamed_on_a_directive():
    with pytest.raises(gb.CompileError, match=r"^a\.cs:4"):
        value_of(
            '#include "helpers_cs.h"\nvoid f() {', f"}} {REWRITTEN}", defines={"VALUE": "1; {"}
        )


def test_a_wrong_call_shows_a_few_overloads():
    with pytest.raises(gb.CompileError) as raised:
        value_of("int f(int a) { return a; }\n#define VALUE f(1, 2)")
    assert "candidates" not in str(raised.value)
    assert ("there is int f(int)" in str(raised.value)) == ("candidates are" in raised.value.log)


@pytest.mark.parametrize("comment", ["表", "これは可能", "ﾃ表"])
def test_a_shift_jis_comment_cannot_hide_a_line(tmp_path, comment):
    text = f"{AS_WRITTEN}\n// {comment}\n// {comment}\nvoid main() {{ result[0] = 1; }} // あ"
    (tmp_path / "a.cs").write_bytes(text.encode("shift_jis"))
    with pytest.raises(gb.CompileError, match=r"a\.cs:3: .*save the file as UTF-8"):
        gb.Kernel(tmp_path / "a.cs")
    (tmp_path / "a.cs").write_bytes(text.replace("\nvoid", "\n\nvoid").encode("shift_jis"))
    gb.Kernel(tmp_path / "a.cs").run(result=(result := np.zeros(1, np.int32)))
    assert result[0] == 1


CONDITIONS = [
    "-7 % 2 == -1",
    "-7 / 2 == -3",
    "-1 < 0u",
    "(1 << 31) < 0",
    "2147483647 + 1 > 0",
    "0xffffffff == -1",
    "(-8 >> 1) * defined(__VERSION__) == -4",
    "~0 > 0",
    "010 == 8 && !(3 > 2 > 1)",
    "__LINE__ == 1",
]


@pytest.mark.parametrize("condition", CONDITIONS)
def test_conditions_take_the_drivers_branch(each_api, condition):
    text = f"#if {condition}\n#define VALUE 1\n#else\n#define VALUE 2\n#endif"
    expected = value_of(text, AS_WRITTEN, check=False)
    assert value_of(text, REWRITTEN, check=False) == value_of(text, check=True) == expected
    assert expected == 1 or condition not in (*CONDITIONS[:2], *CONDITIONS[-2:])
