import re
import shlex
from typing import NamedTuple

import pytest

from gles_backend.cli.main import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def refused(self, *words):
        """Whether this was a wrong call, explained with all the words in one line and hints."""
        is_one_line = bool(re.fullmatch(r"error: .*\n(hint: .*\n)*", self.err))
        return self.status == 2 and is_one_line and all(word in self.err for word in words)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(line):
        status = main(shlex.split(line) if isinstance(line, str) else line)
        outcome = Outcome(status, *capsys.readouterr())
        assert "internal error" not in outcome.err
        return outcome

    return call
