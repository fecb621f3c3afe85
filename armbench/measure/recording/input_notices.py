"""Warnings about the values that a model is fed, where a right answer to them would still mislead."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from armbench.datasets.dataset import Dataset
from armbench.measure.subject import Subject
from armbench.results.record import Notice
from armbench.results.warnings import warning

CLIPPED_SHARE = 0.01


def input_notices(subject: Subject) -> list[Notice]:
    calibration = subject.calibration
    notices = list(_of_made_up_integers(subject))
    if calibration and not subject.options.samples:
        message = "int8's ranges were set on generated inputs: the speed is right, but accuracy on real data is not."
        notices.append(warning("uncalibrated", message))
    if calibration and calibration.dataset is not None:
        notices += of_files_passed_over(calibration.dataset)
    if subject.options.image is not None and not subject.knows_preprocessing:
        message = f"{subject.model.name} does not say how pictures are preprocessed, so it got pixels from 0 to 255."
        notices.append(warning("unknown-preprocessing", message))
    for name in subject.given:
        notices += of_clipping(subject, name, subject.inputs[name])
    return notices


def of_files_passed_over(dataset: Dataset) -> Iterator[Notice]:
    if files := dataset.passed_over:
        message = f"{len(files):,} of the files in {dataset.path} {'are' if len(files) > 1 else 'is'} not used"
        yield warning("passed-over", f"{message}, such as {files[0]}." if len(files) > 1 else f"{message}: {files[0]}.")


def of_clipping(subject: Subject, name: str, values: np.ndarray) -> Iterator[Notice]:
    limits = _limits(subject, name)
    if limits is None or not values.size:
        return
    low, high = limits
    slack = (high - low) / 255
    share = np.mean((values < low - slack) | (values > high + slack))
    if share > CLIPPED_SHARE:
        message = (
            f"The quantised input '{name}' holds only {low:.3g} to {high:.3g}, so {share:.0%} of its values, "
            f"which run from {values.min():.3g} to {values.max():.3g}, were clipped."
        )
        yield warning("clipped-input", message)


def _limits(subject: Subject, name: str) -> tuple[float, float] | None:
    """A file's own, or those that --calibration sets. Generated calibration takes in the input itself."""
    options, spec = subject.options, subject.model.inputs[name]
    if spec.grid:
        return spec.grid.limits
    own_input = options.input is not None or options.image is not None
    if subject.calibration and options.samples and own_input and np.dtype(spec.dtype).kind == "f":
        extremes = [(batch[name].min(initial=0), batch[name].max(initial=0)) for batch in subject.calibration]
        return float(np.min(extremes)), float(np.max(extremes))
    return None


def _of_made_up_integers(subject: Subject) -> Iterator[Notice]:
    """Bytes are taken for pixels. Any other integer may be a length, a rate or a mask, and so set the work done."""
    names = []
    for name, spec in subject.model.inputs.items():
        dtype = np.dtype(spec.dtype)
        is_bytes = dtype.kind in "iu" and dtype.itemsize == 1
        if name not in subject.given and dtype.kind != "f" and not is_bytes and not spec.default:
            names.append(f"'{name}'")
    if names:
        message = f"The integer input {', '.join(names)} was made up, of 0s and 1s. The work done may depend on it."
        yield warning("made-up-input", message)
