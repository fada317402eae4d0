"""The pytest plugin.

pytest loads this into every suite once the package is installed. So it lives beside the package,
not in it, and imports nothing of it until a test needs a fixture, or `--shader-cov` is given.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pytest

if TYPE_CHECKING:
    from gles_backend import Device

_APIS = ("gl", "gles")
_REPORTS = ("term", "annotate", "lcov:FILE", "html:FILE")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("gles-backend", "coverage of compute shaders")
    group.addoption("--shader-cov", action="store_true", help="measure the coverage of kernels")
    group.addoption(
        "--shader-cov-report",
        action="append",
        default=[],
        metavar="KIND",
        help="term for the table alone, annotate for the source too, lcov:FILE or html:FILE",
    )
    group.addoption(
        "--shader-cov-fail-under",
        type=float,
        metavar="N",
        help="fail if less than N percent of the statements ran",
    )


def pytest_configure(config: pytest.Config) -> None:
    least, reports = config.option.shader_cov_fail_under, config.option.shader_cov_report
    if least is not None and not 0 <= least <= 100:
        raise pytest.UsageError(f"--shader-cov-fail-under is {least}; give 0 to 100")
    for report in reports:
        kind, _, file = report.partition(":")
        if (f"{kind}:FILE" if file else report) not in _REPORTS:
            raise pytest.UsageError(f"--shader-cov-report is {report}; give {', '.join(_REPORTS)}")
    if config.option.shader_cov or reports or least is not None:
        config.pluginmanager.register(_ShaderCoverage(config), "gles-backend-coverage")


class _ShaderCoverage:
    """One `gb.debug.coverage` block around the run. Workers of xdist send theirs at the end."""

    def __init__(self, config: pytest.Config) -> None:
        import gles_backend as gb

        self._config, self._lines, self._block = config, list[str](), contextlib.ExitStack()
        self._coverage = self._block.enter_context(gb.debug.coverage())
        config.add_cleanup(self._block.close)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._coverage.merge(getattr(node, "workeroutput", {}).get("shader_coverage", ()))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        from gles_backend.debug.document import as_text
        from gles_backend.debug.page import page

        self._block.close()
        coverage, options = self._coverage, self._config.option
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput["shader_coverage"] = coverage.state()
            return
        if options.collectonly:
            return
        reports = [report.partition(":") for report in options.shader_cov_report]
        is_annotated = "annotate" in options.shader_cov_report
        self._lines.append(str(coverage) if is_annotated else as_text([coverage.table()]))
        for kind, _, file in (report for report in reports if report[2]):
            text = coverage.lcov() if kind == "lcov" else page("Shader coverage", coverage.parts())
            path = self._config.invocation_params.dir / Path(file).expanduser()
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, "utf-8", "replace")
                self._lines.append(f"wrote {file}")
            except OSError as error:
                self._fail(session, f"cannot write {file}: {error.strerror}")
        if coverage.percent < (least := options.shader_cov_fail_under or 0):
            self._fail(session, f"{coverage.percent:.2f}% of the statements ran, not {least:g}%")

    def _fail(self, session: pytest.Session, reason: str) -> None:
        self._lines.append(f"FAILED: {reason}")
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._lines:
            terminalreporter.section("shader coverage")
            terminalreporter.write_line("\n".join(self._lines))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> None:
    """The library's errors are about the caller's line, so their tracebacks leave its own out."""
    library, failure = sys.modules.get("gles_backend"), call.excinfo
    if not (library and failure and isinstance(failure.value, library.Error)):
        return
    if item.config.getoption("fulltrace", False):
        return
    kept = failure.tb
    while following := kept.tb_next:
        package = following.tb_frame.f_globals.get("__name__", "").partition(".")[0]
        if package in ("gles_backend", "contextlib"):
            kept.tb_next = following.tb_next
        else:
            kept = following
    failure.traceback = type(failure.traceback)(failure.tb)


def _check() -> Literal[True, "strict"]:
    """The environment can make the fixtures stricter, but cannot turn their checks off."""
    return "strict" if os.environ.get("GLES_BACKEND_CHECK", "").lower() == "strict" else True


@pytest.fixture(scope="session")
def _gles_devices() -> Iterator[dict[str, Device | str]]:
    """For each API its device, or the reason why there is none."""
    import gles_backend as gb

    devices: dict[str, Device | str] = {}
    for api in _APIS:
        try:
            devices[api] = gb.Device(api, check=_check())
        except gb.Error as error:
            devices[api] = str(error)
    yield devices
    for device in devices.values():
        if not isinstance(device, str):
            device.close()


@pytest.fixture(params=_APIS)
def gles_device(
    request: pytest.FixtureRequest, _gles_devices: dict[str, Device | str]
) -> Iterator[Device]:
    """The default device for this test, in checked mode: once with OpenGL, once with OpenGL ES.

    An API that the machine lacks is skipped. If it has neither, the test fails.
    """
    device = _gles_devices[request.param]
    if isinstance(device, str):
        if all(isinstance(other, str) for other in _gles_devices.values()):
            pytest.fail(device, pytrace=False)
        pytest.skip(f"no driver here offers compute shaders through {request.param}")
    with device:
        yield device
        device.synchronize()


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Give `gles_chip` each chip, unless the test names its own."""
    if "gles_chip" not in metafunc.fixturenames:
        return
    for mark in metafunc.definition.iter_markers("parametrize"):
        names = mark.args[0] if mark.args else mark.kwargs["argnames"]
        if "gles_chip" in (names.replace(",", " ").split() if isinstance(names, str) else names):
            return
    import gles_backend as gb

    metafunc.parametrize("gles_chip", gb.chips(), indirect=True)


@pytest.fixture(scope="session")
def _gles_chips() -> Iterator[dict[str, Device]]:
    devices: dict[str, Device] = {}
    yield devices
    for device in devices.values():
        device.close()


@pytest.fixture
def gles_chip(request: pytest.FixtureRequest, _gles_chips: dict[str, Device]) -> Iterator[str]:
    """The name of each chip in turn, with a checked imitation of it as the default device."""
    import gles_backend as gb

    if request.param not in _gles_chips:
        _gles_chips[request.param] = gb.Device("gles", limits=request.param, check=_check())
    with _gles_chips[request.param] as device:
        yield request.param
        device.synchronize()
