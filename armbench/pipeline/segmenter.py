"""The decoder of a class for each pixel. A map of one channel has two, of which 0 is the background."""

from __future__ import annotations

import numpy as np

from armbench.pipeline.decoder import Arrays, Decoder, Found, OtherLayout, are_probabilities
from armbench.pipeline.frame import Frame, Mask, as_maps
from armbench.pipeline.pictures import Size


class Segmenter(Decoder):
    def class_count(self, outputs: Arrays) -> int | None:
        maps, are_classes = self.maps(outputs)
        return self.meaning.class_count if are_classes else len(maps)

    def found(self, outputs: Arrays, picture: Size | None) -> list[Found]:
        """The classes that are there, but the background. The largest comes first."""
        classes = self.in_picture(outputs, picture)
        numbers, counts = np.unique(classes[classes > 0], return_counts=True)
        found, whole = [], (0, 0, classes.shape[1], classes.shape[0])
        for place in np.argsort(-counts, kind="stable"):
            number, share = int(numbers[place]), float(counts[place] / classes.size)
            found.append({"class": number, "score": share, "share": share, "mask": Mask(whole, classes == number)})
        return found

    def in_picture(self, outputs: Arrays, picture: Size | None) -> np.ndarray:
        """Each pixel's class. Scores are enlarged, and then compared."""
        frame, (maps, are_classes) = Frame.of(self.spec, picture), self.maps(outputs)
        region = frame.under(frame.kept, maps)
        if are_classes:
            classes = np.nan_to_num(region.in_pixels(region.cells[0], smooth=False)).astype(np.int32)
            return Mask(region.box, classes).whole(frame.picture)
        first, *others = np.unique(region.cells.argmax(0)).tolist()  # one that wins no cell hardly wins a pixel
        best = region.in_pixels(region.cells[first])
        classes = np.full(best.shape, first, np.int32)
        for number in others:
            scores = region.in_pixels(region.cells[number])
            classes[scores > best] = number
            best = np.maximum(best, scores)
        return Mask(region.box, classes).whole(frame.picture)

    def maps(self, outputs: Arrays) -> tuple[np.ndarray, bool]:
        """The first output that is a map, as (C, H, W), and whether it holds classes. Otherwise each has its scores."""
        for name, output in outputs.items():
            if (maps := as_maps(output, self.spec)) is None:
                continue
            if len(maps) > 1:
                return maps, False
            kind = self.meaning.kinds.get(name)
            if maps.dtype.kind != "f" or kind == "labels":
                return maps, True
            threshold = 0.5 if kind == "scores" or are_probabilities(maps) else 0
            return np.concatenate([np.full_like(maps, threshold), maps]), False
        with self.fitting(outputs):
            raise OtherLayout("(N, classes, H, W), (N, H, W, classes) or (N, H, W) in the input's proportions")
