#!/usr/bin/env python3
"""Write docs/api.md from the signatures and docstrings of the public names."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import gles_backend as gb

PAGE = Path(__file__).resolve().parents[1] / "docs/api.md"
MODULES: dict[str, ModuleType] = {
    "gb": gb,
    "gb.debug": gb.debug,
    "gb.fft": gb.fft,
    "gb.lib.stride_tricks": gb.lib.stride_tricks,
    "gb.linalg": gb.linalg,
    "gb.nn": gb.nn,
    "gb.onnx": gb.onnx,
    "gb.packing": gb.packing,
    "gb.pickling": gb.pickling,
    "gb.random": gb.random,
    "gb.tflite": gb.tflite,
}
_OPENING = """# API reference

`tools/api_reference.py` writes this page from the docstrings. `help(gb.NAME)` shows all of one,
with an example. The other pages describe dtypes and attributes. Any other module is private, and
may change.
"""
_TABLE = "| name | meaning |\n|---|---|"


def is_ours(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).startswith("gles_backend")


def public(module: ModuleType) -> dict[str, Any]:
    """Its functions and classes."""
    values = {name: getattr(module, name) for name in (dir(gb) if module is gb else module.__all__)}
    return {name: value for name, value in values.items() if callable(value) and is_ours(value)}


def signature(function: Any) -> str:
    whole = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in whole.parameters.values() if p.name != "self"]
    return str(whole.replace(parameters=bare, return_annotation=whole.empty))


def is_called_by_users(value: Any) -> bool:
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    return callable(value) and value not in (gb.Tensor, gb.Program) and not is_error


def _row(value: Any, name: str, *aliases: str) -> str:
    call = name + (signature(value) if is_called_by_users(value) else "")
    summary = " ".join((inspect.getdoc(value) or "").split("\n\n")[0].split())
    cells = (", ".join(f"`{each}`" for each in (call, *aliases)), summary)
    return "| {} | {} |".format(*(cell.replace("|", r"\|") for cell in cells))


def _rows(module: ModuleType) -> Iterator[str]:
    names: dict[Any, list[str]] = {}
    for name, value in public(module).items():
        names.setdefault(value, []).append(name)
    for value, own in names.items():
        own.sort(key=lambda name: name != getattr(value, "__name__", ""))
        yield _row(value, *own)
        for key, member in inspect.getmembers(value) if inspect.isclass(value) else ():
            is_method = inspect.isroutine(member) and is_ours(member)
            if not key.startswith("_") and (is_method or isinstance(member, property)):
                yield _row(member, f"{own[0]}.{key}")


def page() -> str:
    lines = [_OPENING]
    for prefix, module in MODULES.items():
        lines += [f"## `{prefix}`\n", _TABLE, *_rows(module), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
