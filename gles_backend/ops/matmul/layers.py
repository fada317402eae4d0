"""Rules that let a model's layers share a few shaders, on drivers that compile slowly.

llvmpipe takes as long to compile a product's shader as to run a hundred small layers. So a layer
uses a variant that other layers can use too, even if a specialized one would be a little quicker.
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
    """A clamp whose bounds may be infinite, which `Activation` itself rejects."""

    def __init__(self, highest: float | None, lowest: float) -> None:
        vars(self).update(name="lu_bounded_relu", a=highest, b=lowest)


def shares_shaders(product: Product) -> bool:
    """Whether it is a convolution with a model's weights, on a driver that compiles slowly."""
    return product.family.compiles_slowly and is_constant(product.a)


def keeps_orientation(product: Product) -> bool:
    """Whether to leave a small layer on a few pixels untransposed, to avoid further shaders."""
    return shares_shaders(product) and product.columns > 1 and product.a.size <= _SMALL_WEIGHT


def with_shared_activation(product: Product) -> Product:
    """Express no activation, ReLU and ReLU6 as one clamp, whose bounds are uniforms."""
    given = product.activation or Activation("identity")
    bounds = (given.a, 0.0) if given.name == "bounded_relu" else _CLAMPS.get(given.name)
    if not bounds or not shares_shaders(product):
        return product
    return replace(product, activation=_Clamp(*bounds))
