#!/usr/bin/env python3
"""Run the first release's tests and the examples of its manual against this checkout.

    tools/check_release.py                          # all of them, a few minutes
    tools/check_release.py tests/test_examples.py   # arguments go to pytest

They come from git's history. A test that uses what was private in that release is skipped, and
tests/release_plugin.py lists those that no longer hold, with the reason.
"""

import ast
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "1528a76"
PATHS = "README.md docs examples pyproject.toml setup.cfg shaders tests tools".split()
# The second is the command, and the third only lists the formats that the tests of images try.
KEPT_MODULES = ("gles_backend", "gles_backend.cli.main", "gles_backend.gl.textures")


class _WithoutPrivateImports(ast.NodeTransformer):
    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        module = node.module or ""
        if not module.startswith("gles_backend") or module in KEPT_MODULES:
            return node
        names = "".join(f"{alias.asname or alias.name} = " for alias in node.names)
        return ast.parse(f"{names}__import__('release_plugin').Private()").body[0]


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE, *PATHS], cwd=ROOT)
        subprocess.run(["tar", "--extract"], input=archive, cwd=folder, check=True)
        for path in Path(folder).glob("tests/**/*.py"):
            tree = _WithoutPrivateImports().visit(ast.parse(path.read_bytes()))
            path.write_text(ast.unparse(tree), "utf-8")
        page = Path(folder, "docs/promises.md")  # it prints all limits, of which there are more now
        page.write_bytes(page.read_bytes().replace(b"buffer_texels 0\n", b"buffer_texels 0\n...\n"))
        shutil.copy(ROOT / "tests/release_plugin.py", folder)
        return subprocess.call(
            [sys.executable, "-m", "pytest", "-p", "release_plugin", *sys.argv[1:]],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(ROOT)},
        )


if __name__ == "__main__":
    sys.exit(main())
