"""The window and parameters of local response normalization, as its shaders take them."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Neighbourhood:
    """The radii are (y, x) in the images that the shader sees."""

    radii: tuple[int, int]
    coeff: float
    kappa: float
    beta: float

    @property
    def has_cheap_power(self) -> bool:
        """Whether the base is positive, and the exponent small enough for the driver's exp2."""
        return self.kappa > 1e-30 and self.coeff >= 0 and 0 < abs(self.beta) <= 8

    @property
    def defines(self) -> dict[str, object]:
        """The defines of shaders/ops/normalization/normalized.h."""
        quarters = {0.5: 2, 0.75: 3, 1.0: 4}.get(self.beta, 0)
        return {"QUARTERS": quarters} if self.has_cheap_power else {}

    @property
    def uniforms(self) -> dict[str, float]:
        return {"coeff": self.coeff, "kappa": self.kappa, "beta": self.beta}

    @property
    def work(self) -> int:
        """The cost of one element, in multiply-adds."""
        return 32 + 2 * (2 * self.radii[0] + 1) * (2 * self.radii[1] + 1)
