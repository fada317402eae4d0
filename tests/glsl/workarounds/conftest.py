"""Valid shaders that a driver gets wrong as they are written.

NVIDIA's passes run here on any driver, which shows that they keep a shader's meaning.
"""

import pytest

from gles_backend.glsl import workarounds


@pytest.fixture(params=[False, pytest.param("strict", marks=pytest.mark.slow)])
def check(request):
    return request.param


@pytest.fixture
def nvidia_passes(monkeypatch, each_api):
    monkeypatch.setattr(workarounds, "passes_for", lambda *_: workarounds.nvidia.PASSES)
