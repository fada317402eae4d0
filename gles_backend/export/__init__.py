"""A Program as C: its plan becomes tables, which the runtime in `c/` replays."""
