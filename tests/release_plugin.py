"""The pytest plugin under which tools/check_release.py runs the first release's tests."""

import inspect
import re

import pytest

# The tests that have to fail, by a part of their names.
CHANGED = {
    "what was refused now works": (
        "test_onnx.py::test_wrong_calls",
        "test_all_that_is_unsupported_is_listed_at_load",
        "test_a_shape_that_depends_on_data_is_refused",
        "test_what_cannot_be_bound_is_refused[layout(r32f) uniform image2D x[2]",
        "test_what_cannot_be_bound_is_refused[buffer B { float x[]; } b[2]",
        "test_bad_arguments[options2-mode is 'bicubic']",
        "test_bad_arguments[options5-antialias]",
        "test_refusals[<lambda>-a is int32",
        "test_bad_index[key3]",
        "test_bad_index[key4]",
        "test_bad_index[True]",
    ),
    "other nodes are fused": (
        "test_profile_has_a_row_for_each_fused_node",
        "test_fusion[g = Sigmoid (x) y = Mul (g, x)-Swish]",
        "test_fusion[body18-",
    ),
    "there are more names, and not all are functions": (
        "test_names_and_signatures",
        "test_each_name_has_an_example",
    ),
}
# These reach private names through a helper or a constant.
PRIVATE = ("test_tuning.py", "test_the_cap", "test_rank_eight_is_one", "test_in_place_needs_no")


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
        is_private = re.search(r"\._[a-z]|monkeypatch\.setattr", inspect.getsource(item.function))
        if is_private or any(part in item.nodeid for part in PRIVATE):
            item.add_marker(pytest.mark.skip(reason="it uses a private name"))
        for reason, parts in CHANGED.items():
            if any(part in item.nodeid for part in parts):
                item.add_marker(pytest.mark.xfail(reason=reason, strict=True))
