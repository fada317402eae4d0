import os
import signal
import subprocess
import sys
import threading

from tests.support import ROOT


def test_watch(tmp_path):
    """Through tools/playground.py, saving files in the ways that editors do."""
    (tmp_path / "parts").mkdir()
    shader, header = tmp_path / "a.cs", tmp_path / "parts" / "n.h"
    text = '#include "n.h"\nbuffer A { int x; }; void main() { x = N; }'
    shader.write_text(text)
    options = ["a.cs", "-I", "parts", "--global-size", "1", "-o", "x.npy", "--watch"]
    process = subprocess.Popen(
        [sys.executable, ROOT / "tools" / "playground.py", *options],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        # A suite that was started in the background ignores Ctrl-C, and would pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    guard = threading.Timer(120, process.kill)
    guard.start()

    def next_run():
        lines = []
        while (line := process.stdout.readline()) and not line.startswith("watching"):
            lines.append(line)
        return "".join(lines)

    try:
        assert "cannot find n.h" in next_run()
        header.write_text("#define N 11")
        assert "int32, 11" in next_run()
        shader.write_text(text.replace("= N", "= oops"))
        assert "a.cs:2" in next_run()
        (tmp_path / "draft").write_text(text.replace("= N", "= 2 * N"))
        os.replace(tmp_path / "draft", shader)
        assert "int32, 22" in next_run()
        header.write_text("#define N 12")
        assert "n.h changed" in (out := next_run()) and "int32, 24" in out
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130 and "Traceback" not in process.stdout.read()
    finally:
        guard.cancel()
        process.kill()
        process.communicate()
