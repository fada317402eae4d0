"""The pytest plugin under which tools/check_release.py runs the first release's tests."""

import inspect
import re

import pytest

# Tests of behaviour that was changed on purpose, by the start of their names.
CHANGED = {}


class Private:
    """Stands for a name that was not public. Using it skips the test."""

    def __getattr__(self, name):
        if name.startswith("_") or name == "pytestmark":  # pytest looks at every name in a module
            raise AttributeError(name)
        return self()

    def __call__(self, *arguments, **options):
        pytest.skip("it uses a private module", allow_module_level=True)

    __iter__ = __call__


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        item.fixturenames[:] = [name for name in item.fixturenames if name != "save_shaders"]
        if re.search(r"\._[a-z]|monkeypatch\.setattr", inspect.getsource(item.function)):
            item.add_marker(pytest.mark.skip(reason="it uses a private name"))
        for start, reason in CHANGED.items():
            if item.nodeid.startswith(start):
                item.add_marker(pytest.mark.xfail(reason=reason, strict=True))
