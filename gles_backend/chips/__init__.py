"""Compiling shaders with the real compilers of phones and boards, without their hardware."""


def chips() -> list[str]:
    """The names that `compile_for` and `Device(limits=...)` take.

    >>> gb.chips()[:3]
    ['raspberry-pi-4', 'raspberry-pi-5', 'mali-g52']
    """
    from .table import CHIPS  # most programs never need the table

    return list(CHIPS)
