"""Letting the layers of a model share a few shaders, where each shader is slow to compile.

On llvmpipe a product's shader compiles for as long as a hundred small layers run. So a layer takes
a form that its neighbours can use too, even if another would be a little quicker.
"""

from __future__ import annotations

import math
from dataclasses import replace

from ...runtime.recording import is_constant
from ..activation import Activation
from .product import Product

_SMALL_WEIGHT = 1 << 16  # elements
_CLAMPS = {"identity": (math.inf, -math.inf), "relu": (math.inf, 0.0)}


class _Clamp(Activation):
    """Its bounds may be infinite."""

    def __init__(self, highest: float | None, lowest: float) -> None:
        vars(self).update(name="lu_bounded_relu", a=highest, b=lowest)


def shares_shaders(product: Product) -> bool:
    """Whether it is a convolution with a model's weights, on a driver that compiles slowly."""
    return product.family.compiles_slowly and is_constant(product.a)


def keeps_orientation(product: Product) -> bool:
    """Whether a small layer on a few pixels should not be transposed, which takes other shaders."""
    return shares_shaders(product) and product.columns > 1 and product.a.size <= _SMALL_WEIGHT


def with_shared_activation(product: Product) -> Product:
    """No activation, ReLU and ReLU6 are all one clamp, with its bounds as uniforms."""
    given = product.activation or Activation("identity")
    bounds = (given.a, 0.0) if given.name == "bounded_relu" else _CLAMPS.get(given.name)
    if not bounds or not shares_shaders(product):
        return product
    return replace(product, activation=_Clamp(*bounds))
