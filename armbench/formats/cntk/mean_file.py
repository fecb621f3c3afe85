"""The mean picture that CNTK subtracts."""

from __future__ import annotations

from xml.etree import ElementTree

import numpy as np

from armbench.support.errors import UsageError
from armbench.support.files import PathLike, reading


def read_mean_image(path: PathLike) -> np.ndarray:
    """CNTK's mean file, in OpenCV's XML, as (H, W, C) in the file's BGR order."""
    with reading(path):
        try:
            root = ElementTree.parse(path).getroot()
            texts = {tag: root.findtext(tag) for tag in ("Row", "Col", "Channel", "MeanImg/data")}
            if absent := [tag for tag, text in texts.items() if not text]:
                raise ValueError(f"it has no {absent[0]}")
            *sizes, data = map(str, texts.values())
            shape, values = tuple(map(int, sizes)), np.array(data.split(), np.float32)
            if min(shape) < 1 or values.size != np.prod(shape):
                raise ValueError(f"it has {values.size} values for {' x '.join(map(str, shape))}")
            if not np.isfinite(values).all():
                raise ValueError("it holds NaN or infinite values")
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise UsageError(f"cannot read {path} as an OpenCV mean file: {error}") from None
    return values.reshape(shape)
