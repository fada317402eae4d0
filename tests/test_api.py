"""The public names and signatures. They may grow, but what data/api.txt lists has to stay."""

import argparse
import dataclasses
import inspect
import operator

import pytest

import gles_backend as gb
from gles_backend.cli.main import COMMANDS
from gles_backend.errors import Finding
from tests.support import ROOT, run_python

SUBMODULES = "debug fft lib.stride_tricks linalg nn onnx packing pickling random tflite".split()
MODULES = {"gb": gb} | {f"gb.{name}": operator.attrgetter(name)(gb) for name in SUBMODULES}


def is_ours(value):
    return str(getattr(value, "__module__", "")).startswith("gles_backend")


def public(module):
    """Its functions and classes."""
    values = {name: getattr(module, name) for name in (dir(gb) if module is gb else module.__all__)}
    return {name: value for name, value in values.items() if callable(value) and is_ours(value)}


def signature(function):
    whole = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in whole.parameters.values() if p.name != "self"]
    return str(whole.replace(parameters=bare, return_annotation=whole.empty))


def is_called_by_users(value):
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    return callable(value) and value not in (gb.Tensor, gb.Program) and not is_error


PUBLIC = {
    f"{prefix}.{name}": value
    for prefix, module in MODULES.items()
    for name, value in public(module).items()
}
PROTOCOLS = "array bool copy deepcopy enter exit float int iter len reduce".split()


def members(cls):
    """A line for each method, then one for the attributes and one for the special methods."""
    own = {name for base in cls.__mro__ if is_ours(base) for name in vars(base)}
    own |= {f.name for f in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else set()
    own |= set(vars(gb.default_device())) if cls is gb.Device else set()
    names = sorted(name for name in own if not name.startswith("_"))
    methods = [name for name in names if inspect.isroutine(getattr(cls, name, None))]
    special = [
        name
        for name in sorted(own - set(names))
        if (word := name.strip("_")) in PROTOCOLS
        or (name.endswith("__") and callable(getattr(cls, name)) and is_operator(word))
    ]
    bases = [base.__name__ for base in cls.__mro__[1:] if base.__name__.endswith("Error")]
    yield from (f".{name}{signature(getattr(cls, name))}" for name in methods)
    for label, words in [("has", sorted({*names} - {*methods})), ("does", special), ("is", bases)]:
        if words:
            yield f" {label} {' '.join(word.strip('_') for word in words)}"


def is_operator(word):
    return not {word, word.removeprefix("r")}.isdisjoint(n.rstrip("_") for n in operator.__all__)


def commands():
    for command in COMMANDS:
        command.add_arguments(parser := argparse.ArgumentParser())
        flags = [flag for action in parser._actions for flag in action.option_strings]
        for name in (command.__name__.rpartition(".")[2], *getattr(command, "ALIASES", ())):
            yield f"gles-backend {name} {' '.join(flags)}"


def describe():
    for name, value in PUBLIC.items():
        yield name + (signature(value) if is_called_by_users(value) else "")
        if inspect.isclass(value) and name != "gb.ndarray":
            yield from (name + line for line in members(value))
    yield from commands()
    returned = {"limits": gb.default_device().limits, "device": gb.devices()[0], "finding": Finding}
    for name, value in returned.items():
        yield f"{name} has {' '.join(field.name for field in dataclasses.fields(value))}"


def test_names_and_signatures():
    assert list(describe()) == (ROOT / "tests/data/api.txt").read_text().splitlines()


# The other functions of gb.pickling are only for pickle to call.
@pytest.mark.parametrize("name", [name for name in MODULES if name != "gb.pickling"])
def test_all_lists_what_is_there(name):
    module = MODULES[name]
    home = (
        module.__name__ if module in (gb.fft, gb.packing, gb.random) else "gles_backend"
    )  # the others only re-export
    offered = {
        key
        for key, value in vars(module).items()
        if not key.startswith("_") and str(getattr(value, "__module__", "")).startswith(home)
    }
    assert offered <= set(dir(gb) if module is gb else module.__all__)
    assert sorted(module.__all__) == list(module.__all__)


def test_each_name_has_an_example_and_each_member_a_docstring():
    assert [name for name, value in PUBLIC.items() if ">>> " not in (value.__doc__ or "")] == []
    undocumented = [
        f"{name}.{key}"
        for name, value in PUBLIC.items()
        if inspect.isclass(value)
        for key, member in inspect.getmembers(value)
        if not key.startswith("_")
        and (isinstance(member, property) or (inspect.isroutine(member) and is_ours(member)))
        and not inspect.getdoc(member)
    ]
    assert undocumented == []


def test_a_first_result_loads_only_what_it_needs():
    result = run_python(
        """
        import sys
        (gb.asarray([1.5]) * 2).item()
        late = {"pcpp", "PIL", "onnx", "gles_backend.nn", "gles_backend.arrays"}
        print(*sorted(late & sys.modules.keys()))
        from gles_backend import *
        print(Kernel.__name__, matmul.__name__, nn.__name__, sin.__name__, round.__module__)""",
        GLES_BACKEND_CHECK="0",
    )
    assert result.stdout.split() == "Kernel matmul gles_backend.nn sin builtins".split(), (
        result.stderr
    )
