import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gles_backend as gb
from gles_backend.glsl import assemble, includes, scan
from gles_backend.glsl.preprocess import preprocess
from gles_backend.glsl.syntax.parser import parse

MAIN = """layout(local_size_x = 1) in;
{}
layout(std430, binding = 0) buffer B {{ int result[]; }};
void main() {{ result[0] = VALUE; }}
"""


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write_file


def value_of(path, **options):
    result = np.zeros(1, np.int32)
    gb.Kernel(path, **options).run(result=result)
    return result[0]


def test_search_order(write):
    main = write("src/main.cs", MAIN.format('#include "sub/a.h"\n#include <helpers_cs.h>'))
    write("src/sub/a.h", '#include "b.h"')
    write("src/b.h", "#error the wrong folder")
    write("lib/b.h", "#define VALUE (1 + MORE)")
    library = write("lib/helpers_cs.h", "#define MORE 10").parent
    assert value_of(main, include_dirs=[library]) == 11
    write("src/sub/b.h", "#define VALUE 2")
    assert value_of(main, include_dirs=[library]) == 2


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("latin-1"),
        lambda text: text.rstrip().encode(),
    ],
    ids=["crlf", "bom", "latin-1", "no final newline"],
)
def test_files_as_people_save_them(write, save):
    comments = '// café #include "no.h"\n/*\n#include "no.h" ß */ #include "my value.h" // ñ'
    write("a folder/my value.h", save("#define VALUE /* é\n*/ 3 + \\\n 4\n"))
    assert value_of(write("a folder/main.cs", save(MAIN.format(comments)))) == 7


@pytest.mark.parametrize("guard", ["#pragma once\n{}", "#ifndef G{0}\n#define G{0}\n{{}}\n#endif"])
def test_guarded_headers_may_include_each_other(write, guard):
    for name, other in ["ab", "ba"]:
        wrapper = guard if "once" in guard else guard.format(name)
        write(f"{name}.h", wrapper.format(f'#include "{other}.h"\nconst int {name} = 2;'))
    text = '#if 0\n#include "a.h"\n#endif\n#include "a.h"\n#include "b.h"\n#define VALUE a + b'
    assert value_of(write("main.cs", MAIN.format(text))) == 4


def test_a_missing_include_counts_only_where_it_is_active(write):
    main = write("main.cs", MAIN.format('#ifdef MORE\n#include "more.h"\n#endif'))
    assert value_of(main, defines={"VALUE": 1, "MORE": False}) == 1
    with pytest.raises(gb.CompileError, match=r"main\.cs:3: cannot find more\.h"):
        value_of(main, defines={"VALUE": 1, "MORE": True})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('#include "gone.h"', r"main\.cs:2: cannot find gone\.h"),
        ('#include "main.cs"', r"include cycle: main\.cs -> main\.cs"),
        ("#include gone", "write an include as"),
        ("/* open", r"main\.cs:2: this comment never ends"),
        ("int \u00e9;", r"main\.cs:2: GLSL allows 'é' only in comments"),
        ("#error say why", r"main\.cs:2: #error say why"),
        ("#if 1", r"main\.cs:2: Unterminated"),
        ("#ifdef\n#endif", r"main\.cs:2: .*malformed"),
    ],
)
def test_broken_text(write, text, cause):
    with pytest.raises(gb.CompileError, match=cause):
        value_of(write("main.cs", MAIN.format(text)))


def test_unreadable_files(write, tmp_path):
    with pytest.raises(gb.CompileError, match="UTF-16"):
        gb.Kernel(write("main.cs", MAIN.encode("utf-16")))
    for path in (tmp_path / "gone.cs", tmp_path):
        with pytest.raises(gb.CompileError, match="cannot read"):
            gb.Kernel(path)


@pytest.mark.usefixtures("each_api")
def test_an_error_names_the_authors_file_and_line(write):
    header = write(
        "f.h", "/* two\nlines */\n#define A \\\n 1\n#line 90\nint f() { return oops; }\n"
    )
    main = write("main.cs", MAIN.format('#include "helpers_cs.h"\n#include "f.h"'))
    with pytest.raises(gb.CompileError) as raised:
        value_of(main, defines={"VALUE": "f()"})
    assert (raised.value.file, raised.value.line) == (str(header), 6)
    assert f"\n    int f() {{ return oops; }}\n    {' ' * 17}^^^^" in str(raised.value)
    assert "oops" in raised.value.log
    write("f.h", "")
    with pytest.raises(gb.CompileError, match=r"main\.cs:5: .*VALUE"):
        value_of(main)


def test_a_shader_without_main():
    with pytest.raises(gb.CompileError, match=r"mine\.cs has no main"):
        gb.Kernel.from_source("// main", name="mine.cs").run(global_size=1)


def test_an_unclosed_brace_is_not_blamed_on_the_host():
    with pytest.raises(gb.CompileError, match=r"^mine\.cs:\d"):
        gb.Kernel.from_source("void main() {\n int a;\n", name="mine.cs").run(global_size=1)


@pytest.mark.parametrize(("levels", "cause"), [(40, "limit of 32"), (30, "limit of 1048576")])
def test_an_include_that_doubles_itself(write, levels, cause):
    for level in range(levels):
        write(f"{level}.h", f'#include "{level + 1}.h"\n' * 2)
    write(f"{levels}.h", "")
    tracemalloc.start()
    with pytest.raises(gb.LimitError, match=cause):
        gb.Kernel(write("main.cs", '#include "0.h"'))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


@pytest.mark.parametrize("form", ["#define M{0} M{1} M{1}", "#define M{0}(x) M{1}(x x)"])
def test_a_macro_that_doubles_itself(form):
    text = "".join(form.format(level, level + 1) + "\n" for level in range(40)) + "M0(a)"
    with pytest.raises(gb.LimitError, match="macros"):
        gb.Kernel.from_source(text).run(global_size=1)


PIECES = st.sampled_from(
    [
        *'#include "a"|#include "b"|#include|#if|#if 1|#if 1/0|#ifdef A|#ifndef A|#else'.split("|"),
        *"#elif A|#endif|#define A|#define A(|#define F(x) x|#undef A|#pragma once|#|F(".split("|"),
        *"#version|#version 430|#line|uniform|buffer B|struct|shared|void main()|layout".split("|"),
        *'A x float /* */ // " \\ ( ) { } [ ] ; , = . ++ é \0 \r 1e 0x'.split(" "),
        *"\n" * 12,
    ]
)
TEXTS = st.lists(PIECES, max_size=25).map(" ".join)


@settings(max_examples=400)
@given(TEXTS, TEXTS)
def test_any_text_gives_a_source_or_our_own_error(a, b):
    files = {"a": includes.File("a", a), "b": includes.File("b", b)}
    try:
        source = includes.expand(files["a"], lambda _, name: files.get(name))
        source = assemble.with_preamble(source, "gl", ())
        tokens = preprocess(source)
        found = scan.scan(parse(source, tokens), tokens)
    except (gb.CompileError, gb.LimitError) as error:
        assert str(error)
    else:
        assert found.group_use in ("none", "extent", "other")


def test_a_linked_shader_finds_the_includes_beside_its_target(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "real/gain.h").write_text("#define GAIN 2.0")
    (tmp_path / "real/a.cs").write_text(
        '#include "gain.h"\nbuffer B { float x[]; }; void main() { x[0] *= GAIN; }'
    )
    (tmp_path / "link.cs").symlink_to("real/a.cs")
    x = gb.ones(1)
    gb.Kernel(tmp_path / "link.cs").run(x=x)
    assert x.item() == 2
    (tmp_path / "gain.h").write_text("#define GAIN 5.0")
    gb.Kernel(tmp_path / "link.cs").run(x=x)
    assert x.item() == 10


def test_an_error_with_no_line_is_not_blamed_on_the_first():
    source = "#version 310 es\nlayout(std140) uniform P { float w[1.0 + 1]; };\nvoid main() {}"
    with pytest.raises(gb.CompileError) as caught:
        gb.Kernel.from_source(source).run()
    assert caught.value.line == 2 and "<string>:1:" not in str(caught.value)
