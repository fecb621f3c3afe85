"""How an int8 TFLite file departs from the standard scheme, for a runtime that cannot take all of that."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Int8Scheme:
    one_dense_scale: bool = False
    """A dense layer's weights share a scale, where each channel would have its own."""
    float_padding: bool = False
    """Padding that is not simply a convolution's is done in floats."""
