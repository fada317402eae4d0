import re

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.cli import selftest, selftest_cases


@pytest.mark.slow
def test_the_whole_report(cli):
    status, out, _ = cli("selftest")
    assert status == 0 and gb.default_device().renderer in out and out.count(" ok: ") == 10
    assert all(float(re.search(rf"([\d.]+) {unit}", out)[1]) > 0 for unit in ("GB/s", "GFLOP/s"))


def test_a_wrong_result_fails(cli, monkeypatch):
    monkeypatch.setattr(
        selftest_cases, "CHECKS", {k: selftest_cases.CHECKS[k] for k in ("elementwise", "indexing")}
    )
    monkeypatch.setattr(selftest_cases, "MEASUREMENTS", {})
    monkeypatch.setattr(gb, "exp", lambda x, exp=gb.exp: exp(x) * 1.001)
    status, out, _ = cli("selftest")
    assert status == 1 and "FAILED: exp is 1.0e-03 from NumPy" in out and "ok: embedding" in out


def test_nothing_starts_after_the_minute(cli, monkeypatch):
    monkeypatch.setattr(selftest, "_SECONDS", 0)
    assert cli("selftest").out.endswith("0 passed, 12 not tried\n")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60))
def test_random_programs(seed):
    """CI runs these with llvmpipe's optimizer on, and on a second driver."""
    actual, expected = selftest_cases.fused(seed)
    assert np.abs(actual.numpy() - expected).max() <= 2e-6 * np.abs(expected).max()
