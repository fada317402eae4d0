"""The playground's tools, its JSON and its page."""

import contextlib
import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import gles_backend as gb

HOSTILE = '</td></table><script>document.title = "run"</script><img src="missing.png"> &amp; $x$'
SHADER = f"""layout(std430) readonly buffer S {{ float src[]; }};  // {HOSTILE}
layout(std430) writeonly buffer D {{ float dst[]; }};
void main() {{
    uint i = gl_GlobalInvocationID.x;
    mediump float v = src[i + SHIFT];
    if (v < 0.0)
        v = 0.0;
    if (i == 1u) printf("<b>%g", src[1]);
    dst[i] = v;
}}"""


@pytest.fixture
def run(cli):
    Path("a.cs").write_text(SHADER)
    return lambda options, shift=0: cli(f"run a.cs src=1,0.1,inf,4 -D SHIFT={shift}u {options}")


def test_each_tool_as_text(run):
    result = run("--why dst[1] --coverage --precision")
    assert result.status == 0 and result.out.count("<b>0.1\n") == 1
    assert "invocation (1, 0, 0)" in result.out and "^ store dst[1] = 0." in result.out
    assert "missed    7 |" in result.out and "by up to 2.44e-05, as written" in result.out
    assert "^ load src[3] = 4.0" in run("--trace 3").out


def test_cost_counts_only_the_shader_and_estimates_for_an_imitated_chip(run):
    found = json.loads(run("--json --cost --limits mali-g610 --report r.html").out)["cost"]
    assert (found["launches"], found["bytes_loaded"], found["bytes_stored"]) == (1, 16, 16)
    assert found["estimates"]["mali-g610"]["bound"] == "dispatch"
    page = Path("r.html").read_text()
    assert "estimate for mali-g610, not a timing" in page and html.escape(HOSTILE) in page
    assert " 4    9 |     dst[i] = v;" in f" {run('--cost').out}".replace("\n", "\n ")


def test_precision_fails_above_the_tolerance(run):
    assert run("--precision --atol 1e-4").status == 0
    failed = run("--precision --atol 1e-5")
    assert failed.status == 1 and "highp is needed for: v, src, dst" in failed.out


def test_json_is_all_that_is_printed(run):
    result = run("--json --trace 2 --coverage --precision --atol 1e-5 --expect 1 -o y.npy")
    found = json.loads(result.out, parse_constant=pytest.fail)
    assert found["status"] == result.status == 1 and found["error"] is None
    assert found["outputs"]["dst"]["not_finite"] == 1 and not found["expectations"]["dst"]["met"]
    assert found["printed"] == "<b>0.1\n" and found["written"] == ["y.npy"]
    assert found["trace"]["launches"][0]["steps"][-1]["value"] == "Infinity"
    assert found["coverage"]["missed"] == [{"file": "a.cs", "line": 7}]
    assert found["precision"]["variables"][0]["line"] == 5


def test_json_of_faults_and_errors(run, cli):
    found = json.loads(run("--json --why dst[3] --precision -o y.npy", shift=1).out)
    (fault,) = (own for own in found["findings"] if own["severity"] == "error")
    assert (fault["kind"], fault["line"], fault["invocation"]) == (
        "out-of-bounds-read",
        5,
        [3, 0, 0],
    )
    assert found["trace"]["launches"][0]["steps"][1]["remark"] == "outside src"
    assert found["status"] == 1 and "precision" not in found and not Path("y.npy").exists()
    broken = json.loads(run("--json", shift="oops").out)
    assert broken["status"] == 2 and (broken["error"]["file"], broken["error"]["line"]) == (
        "a.cs",
        5,
    )
    assert "name a shader" in json.loads(cli("run --json").out)["error"]["message"]


def test_wrong_options(run):
    assert run("--no-check --why dst[9]").refused("no dst[9]", "shape (4,)")
    assert run("--why dst[1.5]").refused("whole numbers") and run("--why [1]").refused(
        "'dst[12,37]'"
    )
    assert run("--trace 1 --why dst[1]").refused("not both")
    assert run("--report r.txt").refused("report.html")


def test_a_page_is_written_after_a_fault_too(run):
    assert run("--report r.html --trace 1", shift=1).status == 1
    page = Path("r.html").read_text()
    assert "out-of-bounds-read" in page and "data:image/png" in page and "&lt;b&gt;0.1" in page
    assert (
        html.escape(HOSTILE) in page
        and "<script" not in page
        and "http" not in page.replace("http-equiv", "")
    )


def test_jupyter_gets_the_same():
    with gb.debug.coverage() as c:
        gb.Kernel.from_source(SHADER, name="<a>", defines={"SHIFT": "0u"}).run(
            src=np.ones(1, "f4"), dst=np.ones(1, "f4")
        )
    shown = c._repr_html_()
    assert html.escape(HOSTILE) in shown and "<a>" not in shown and '<td class="bad">' in shown


@pytest.mark.browser
def test_a_browser_shows_the_source_as_text(run, tmp_path):
    assert run("--report r.html --why dst[1] --coverage --precision").status == 0
    # The browser may resolve no name, so that not even its own services use the network.
    options = "--headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom"
    done = subprocess.run(
        [
            shutil.which("google-chrome") or "chromium",
            *options.split(),
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--enable-logging=stderr",
            f"--user-data-dir={tmp_path / 'profile'}",
            (tmp_path / "r.html").as_uri(),
        ],
        capture_output=True,
        text=True,
        timeout=120,
    )
    tags = set(re.findall(r"<(\w+)", done.stdout))
    assert "<title>a.cs</title>" in done.stdout and not tags & {"script", "b", "link", "iframe"}
    assert (
        done.stdout.count(html.escape(HOSTILE, quote=False))
        == done.stdout.count('class="listing"')
        >= 3
    )
    assert re.findall(r'<img [^>]*src="(.{5})', done.stdout) == ["data:"]
    assert "Content Security Policy" not in done.stderr


def test_compile_goes_on_after_a_broken_shader(cli):
    Path("bad.cs").write_text("void main() {\n oops = 1; }")
    result = cli("compile first.cs bad.cs missing.cs edges.cs --json")
    listed = [(own["shader"], own["accepted"]) for own in json.loads(result.out)]
    assert listed == [
        ("first.cs", True),
        ("bad.cs", False),
        ("missing.cs", False),
        ("edges.cs", True),
    ]
    assert result.status == 2 and "bad.cs:2: error:" in result.err
    assert cli("compile first.cs edges.cs").out.count("accepted by") == 2
    assert cli("compile first.cs edges.cs -o a.comp").refused("one shader")


INVERT = """layout(local_size_x = 8, local_size_y = 8) in;
uniform sampler2D src;
layout(FORMAT) writeonly uniform image2D dst;
void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    imageStore(dst, at, 1.0 - texelFetch(src, at, 0));
}"""


@pytest.mark.parametrize(
    "words, loaded, stored",
    [
        ("src=f.gray8:8x8 -D FORMAT=rgba8", 4, 4),
        ("src=f.gray8:8x8:float32 -D FORMAT=rgba16f", 16, 8),
        ("src=random:8x8 -D FORMAT=rgba8", 16, 4),
        ("src=f.gray8:8x8 --mipmap src=ones:4x4 -D FORMAT=rgba8", 4, 4),
        ("src=ones:8x8x4 --feed src=dst -D FORMAT=rgba8", 4, 4),
        ("src=ones:8x8x4 --feed src=dst -D FORMAT=rgba32f", 16, 16),
    ],
)
def test_cost_is_for_the_textures_that_an_app_has(cli, words, loaded, stored):
    Path("a.cs").write_text(INVERT)
    Path("f.gray8").write_bytes(bytes(range(64)))
    cost = json.loads(cli(f"run a.cs {words} --cost --json").out)["cost"]
    assert (cost["launches"], cost["arithmetic"] - cost["conversion"]) == (1, 4 * 64)
    assert (cost["bytes_loaded"], cost["bytes_stored"]) == (64 * loaded, 64 * stored)


def test_the_time_leaves_out_copies_of_textures(cli, monkeypatch):
    profiles, profile = [], gb.profile

    @contextlib.contextmanager
    def keep():
        with profile() as own:
            yield own
        profiles.append(own)

    monkeypatch.setattr(gb, "profile", keep)
    Path("a.cs").write_text(INVERT)
    result = json.loads(cli("run a.cs src=ones:8x8 -D FORMAT=rgba8 --json").out)
    times = [d.seconds for own in profiles[1:] for d in own.dispatches if d.shader == "a.cs"]
    assert len(profiles[-1].dispatches) > 1 and result["seconds"] == max(min(times), 1e-9)
    assert result["remarks"][-1].endswith("src rgba8, dst rgba8")
