"""Commands as a user would type them, run in the current folder."""

import configparser
import contextlib
import io
import os
import subprocess
import sys

from gles_backend.cli.main import main
from tests.support import ROOT


def run_pytest(*arguments, **environment):
    """A process of its own, with the plugin that setup.cfg names and no other."""
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    plugin = setup["options.entry_points"]["pytest11"].split()[-1]
    paths = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
    environment |= {"PYTHONPATH": paths, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-p", plugin, "-p", "no:cacheprovider", *arguments],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


def run_command(program, *arguments):
    """The exit status of `pytest` or `gles-backend`, and all that it printed."""
    if program == "pytest":
        done = run_pytest(*arguments)
        return done.returncode, done.stdout + done.stderr
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(out):
        return main(arguments), out.getvalue()
