"""The examples in docstrings, the README and the docs."""

import doctest
import importlib
import re

import numpy as np
import pytest

import gles_backend as gb
from tests.support import ROOT

MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("gles_backend/**/*.py"))
    if ">>> " in path.read_text()
]
PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if "```python" in page.read_text()
]


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name):
    result = doctest.testmod(importlib.import_module(name), extraglobs={"gb": gb, "np": np})
    assert result.attempted and not result.failed


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    """A page's Python blocks run in order. A GLSL block that opens with `// name` is that file."""
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.S | re.M):
        if language == "glsl" and (file := re.match(r"// (\w+\.(?:cs|h))\b", code)):
            (tmp_path / file[1]).write_text(code)
        elif language == "python" and code.startswith(">>>"):
            example = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
            assert not runner.run(example, clear_globs=False).failed
            names = example.globs
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
