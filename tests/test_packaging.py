import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.slow
def test_a_wheel_works_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))

    def python(*arguments):
        environment = {**os.environ, "PYTHONPATH": str(site)}
        result = subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    python("-m", "build", "--outdir", "dist", source)  # the wheel is made from the source archive
    python("-m", "pip", "install", "--no-deps", "--target", site, *tmp_path.glob("dist/*.whl"))
    shutil.rmtree(source)

    def shaders(folder):
        return {path.relative_to(folder) for path in folder.rglob("*.*") if path.suffix != ".pyc"}

    assert shaders(site / "gles_backend/shaders") == shaders(ROOT / "shaders")
    assert shaders(site / "gles_backend/export/c") == shaders(ROOT / "gles_backend/export/c")
    assert (site / "gles_backend/py.typed").is_file()
    code = "import gles_backend as gb; print(gb.include_dir(), gb.pixelwise_mul(3.0, 4.0).item())"
    assert python("-c", code).split() == [str(site / "gles_backend/shaders"), "12.0"]
    python(site / "bin/gles-backend", "demo")
    assert (tmp_path / "demo.png").is_file()
