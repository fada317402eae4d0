"""Many small cases in one shader, of which a uniform picks one, so that all share a compile."""

import numpy as np

import gles_backend as gb


def outcome(kernel, **arguments):
    """The findings of a run, if any."""
    try:
        kernel.run(**arguments)
    except gb.CheckError as error:
        return error.findings
    return []


def picked(top, start, cases, **options):
    """`cases` starts with the text of each. They stand one on each line."""
    body = "\n".join(f"if (pick == {n}) {{ {text} }}" for n, (text, *_) in enumerate(cases))
    text = f"{top}\nuniform int pick;\nvoid main() {{ {start}\n{body}\n}}"
    return gb.Kernel.from_source(text, **{"check": True, **options})


def assert_cases(top, start, cases, arguments, **options):
    """Each case is its text, and then `KIND NAME` for each finding that it must give."""
    kernel, wrong = picked(top, start, cases, **options), []
    for pick, (text, *expected) in enumerate(cases):
        copies = {k: v.copy() if isinstance(v, np.ndarray) else v for k, v in arguments.items()}
        found = outcome(kernel, **copies, pick=pick)
        is_elsewhere = any(f.source.startswith("if (pick") and text not in f.source for f in found)
        if sorted(f"{f.kind} {f.tensor}" for f in found) != sorted(expected) or is_elsewhere:
            wrong.append((text, list(map(str, found))))
    assert not wrong, "\n".join(map(str, wrong))
