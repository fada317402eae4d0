"""Installing as users do: into a new environment, with only the declared dependencies."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import gles_backend as gb
from tests.export.support import PLAIN
from tests.support import ROOT
from tests.tflite.support import classifier, invoke, reference


def call(*command, cwd):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(source):
    call(sys.executable, "-m", "build", cwd=source)  # the wheel is made from the source archive
    (path,) = source.glob("dist/*.whl")
    return path.as_uri()


def git_url(source):
    author = "-c user.name=test -c user.email=test@localhost -c commit.gpgsign=false".split()
    for words in ["init", "add .", "commit --message=test"]:
        call("git", *author, *words.split(), cwd=source)
    return f"git+file://localhost{source}"  # older pips refuse a URL that has no host


def data_files(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*") if path.suffix != ".pyc"}


@pytest.mark.slow
@pytest.mark.parametrize("publish", [wheel, git_url])
def test_an_install_runs_the_demo_a_tflite_model_and_an_export(publish, tmp_path):
    source, scripts = tmp_path / "source", tmp_path / "venv/bin"
    left_out = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, source, ignore=left_out)
    shutil.copy(ROOT / ".gitignore", source)

    def run(name, *arguments):
        return call(scripts / name, *arguments, cwd=tmp_path)

    call(sys.executable, "-m", "venv", scripts.parent, cwd=tmp_path)
    run("pip", "install", "--no-compile", f"gles-backend[tflite] @ {publish(source)}")
    shutil.rmtree(source)

    (package,) = tmp_path.glob("venv/lib/*/site-packages/gles_backend")
    assert data_files(package / "shaders") == data_files(ROOT / "shaders")
    assert data_files(package / "export/c") == data_files(ROOT / "gles_backend/export/c")
    assert (package / "py.typed").is_file()
    code = "import gles_backend as gb; print(gb.include_dir())"
    assert run("python", "-c", code).strip() == str(package / "shaders")
    assert f"Version: {gb.__version__}\n" in run("pip", "show", "gles-backend")

    run("gles-backend", "demo")
    assert (tmp_path / "demo.png").is_file()

    model = classifier()
    (tmp_path / "m.tflite").write_bytes(content := model.content())
    np.save(tmp_path / "x.npy", model.feeds[0])
    (expected,) = invoke(reference(content), model.feeds)
    run("gles-backend", "model", "m.tflite", "x.npy", "-o", "y.npy")
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), expected, 1e-5, 1e-5)

    run("gles-backend", "export", "m.tflite", "x.npy", "-o", "out")
    PLAIN.build(tmp_path / "out")
    assert PLAIN.report(tmp_path / "out", "--output", "output0=y")["verdict"] == "agrees"
    np.testing.assert_allclose(np.fromfile(tmp_path / "out/y", "f4"), expected[0], 1e-5, 1e-5)
