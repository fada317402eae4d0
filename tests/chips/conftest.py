import pytest

from gles_backend.chips.toolchain import installed_root


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache folder, apart from the compilers if they are installed."""
    compilers = installed_root()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    installed_root().parent.mkdir(parents=True)
    if compilers.exists():
        installed_root().symlink_to(compilers)
    return installed_root().parent
