"""A model that is fed sounds. The frames here are cut apart from the board's listener, so that they can check it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from armbench.checking.references import quickest_answers
from armbench.datasets.calibration import CALIBRATION_SAMPLES, Steps
from armbench.datasets.dataset import set_aside_of, spread
from armbench.datasets.sounds import SoundDataset, open_sounds
from armbench.formats import npy, voice
from armbench.graph.inputs import arrays_hash, from_array
from armbench.graph.model import Model
from armbench.graph.reference import Arrays
from armbench.machines.worker import Phase
from armbench.measure.feeding.state import sound_input, state_pairs
from armbench.options import Options
from armbench.pipeline.decoder import stacked, unstacked
from armbench.pipeline.listener import FULL_SCALE
from armbench.results.record import Sound
from armbench.runtimes.instance import Instance
from armbench.support import cache, progress
from armbench.support.errors import UsageError
from armbench.support.files import text_hash
from armbench.workloads.audio import loop

TIMED_S = 60  # of a sound, which then starts again
CALIBRATION_SOUNDS, CALIBRATION_FRAMES = 32, 2048


@dataclass(frozen=True)
class Listening:
    """`silence` has every input's value before a sound begins. Those that are `fixed` keep it, and others are `given`.

    `start` is that of the first of the `sounds`.
    """

    model: Model
    input: str
    rate: int
    hop: int
    named_state: Mapping[str, str]
    fixed: frozenset[str]
    given: frozenset[str]
    silence: Arrays
    sounds: SoundDataset
    start: np.ndarray

    @property
    def hop_s(self) -> float:
        return self.hop / self.rate

    @property
    def first_inputs(self) -> Arrays:
        return {**self.silence, self.input: next(self._frames(self.start))}

    def __str__(self) -> str:
        return f"{self.hop} at {self.rate} Hz {arrays_hash({'': self.start})[:8]}"

    def sound(self, outputs: Arrays) -> Sound:
        """A file that cannot be imported shows its `outputs` only when it runs."""
        free = {name: x for name, x in self.silence.items() if name != self.input and name not in self.fixed}
        state = state_pairs(self.model.name, self.named_state, free, outputs, self.given)
        frame, is_kept = self.silence[self.input].size, self.model.is_stateful
        return Sound(
            input=self.input, rate=self.rate, frame=frame, hop=self.hop, state=state, is_kept_by_runtime=is_kept
        )

    def begin(self, instance: Instance) -> None:
        """From now on, it times frames of the sound."""
        instance.worker.call("start", loop.begin, self.start, *self._told(instance))

    def hear(self, instance: Instance, samples: np.ndarray, with_state: bool = False) -> Arrays:
        """The outputs for each frame, along a first axis."""
        phase = Phase("test", instance.setup_s + instance.first_s * len(samples) / self.hop)
        return instance.worker.call(phase, loop.hear, samples, *self._told(instance), with_state)

    def hear_each(self, instance: Instance, batches: list[Arrays]) -> list[Arrays]:
        """Each batch has a whole sound, as its one input."""
        return [self.hear(instance, inputs[self.input]) for inputs in batches]

    def hear_start(self, instance: Instance, frames: int) -> Arrays:
        return self.hear(instance, self.start[: frames * self.hop], with_state=True)

    def replayed(self, heard: Arrays) -> list[tuple[Arrays, Arrays]]:
        """The inputs that each frame of `hear_start` should have had, with its outputs."""
        answers = unstacked(heard)
        following = iter(answers)
        return list(itertools.islice(self._steps(self.start, lambda _: next(following)), len(answers)))

    def some_sounds(self, path: str | None, count: int) -> list[Arrays]:
        """From all over those at `path`, or its own."""
        sounds = open_sounds(Path(path)) if path else self.sounds
        return [{self.input: sounds.samples(i, self.rate, TIMED_S)} for i in spread(range(len(sounds)), count)]

    def calibration(self, path: str, set_aside: int | None, network: object) -> Steps:
        """`network` tells the model from any other."""
        sounds = open_sounds(Path(path))
        usable = set_aside_of(len(sounds), set_aside) if set_aside else np.arange(len(sounds))
        chosen = spread(usable, CALIBRATION_SOUNDS)
        seconds = CALIBRATION_FRAMES * self.hop_s / len(chosen)
        starts = {str(index): sounds.samples(index, self.rate, seconds) for index in chosen}

        def write(folder: Path) -> list[Path]:
            with progress.task(f"Following {path}"), quickest_answers(self.model, self.silence) as answer_to:
                steps = [inputs for samples in starts.values() for inputs, _ in self._steps(samples, answer_to)]
            kept = [steps[index] for index in spread(range(len(steps)), CALIBRATION_SAMPLES)]
            npy.write_arrays(stacked(kept), folder / "steps.npz")
            return [folder / "steps.npz"]

        how = [self.input, self.hop, dict(self.named_state), sorted(self.fixed), sorted(self.given)]
        key = text_hash("steps", network, how, arrays_hash(self.silence), arrays_hash(starts), cache.code_hash())
        return Steps(self.model, unstacked(npy.read_archive(next(iter(cache.cached(key, write))))))

    def _steps(self, samples: np.ndarray, answer_to: Callable[[Arrays], Arrays]) -> Iterator[tuple[Arrays, Arrays]]:
        state, pairs = dict(self.silence), None
        for frame in self._frames(samples):
            inputs = {**state, self.input: frame}
            outputs = answer_to(inputs)
            pairs = self.sound(outputs).state if pairs is None else pairs
            state |= {name: outputs[output] for output, name in pairs.items()}
            yield inputs, outputs

    def _frames(self, samples: np.ndarray) -> Iterator[np.ndarray]:
        blank = self.silence[self.input]
        if blank.dtype.kind == "i":
            samples = np.rint(samples * FULL_SCALE).clip(-FULL_SCALE, FULL_SCALE - 1)
        padded = np.pad(samples, (blank.size - self.hop, self.hop)).astype(blank.dtype)
        return (padded[start : start + blank.size].reshape(blank.shape) for start in range(0, len(samples), self.hop))

    def _told(self, instance: Instance) -> tuple[dict[str, Any], Arrays]:
        """As a bundle's manifest would say it."""
        instance.worker.send_pipeline()
        orders, outputs = instance.artifact.orders, instance.first_outputs
        about: dict[str, Any] = {"sound": self.sound(outputs).to_dict(), "output_order": list(outputs)}
        for side, names in (("inputs", self.silence), ("outputs", outputs)):
            about[side] = {name: {"axes": orders[name]} if name in orders else {} for name in names}
        return about, instance.artifact.to_file_layout(self.silence)


def listening_to(path: str, model: Model, options: Options, given: Arrays) -> Listening:
    """`given` are the values of --constant and --input. Those of a state are its first."""
    sounds = open_sounds(Path(path))
    for name in options.state.values():
        if name not in model.inputs or list(options.state.values()).count(name) > 1 or name in options.constant:
            raise UsageError(
                f"--state must name each input once, and no constant; {model.name} has {', '.join(model.inputs)}"
            )
    name = sound_input(model, [*options.state.values(), *options.constant])
    rate = voice.stated_rate(model.inputs, options) or _own_rate(sounds, model)
    frame = math.prod(model.inputs[name].shape)
    if (hop := options.hop or voice.usual_hop(model.inputs, frame, options)) > frame:
        raise UsageError(f"--hop {hop} is more than the {frame} samples that '{name}' takes")
    rates = {
        other: from_array(np.full(spec.shape, rate), spec, "the rate")
        for other, spec in model.inputs.items()
        if other.lower() in voice.RATE_INPUTS and other not in options.state.values()
    }
    zeros = {other: np.zeros(spec.shape, spec.dtype) for other, spec in model.inputs.items()}
    silence, fixed = zeros | given | rates | {name: zeros[name]}, frozenset([*rates, *options.constant])
    start = sounds.samples(0, rate, TIMED_S)
    return Listening(model, name, rate, hop, options.state, fixed, frozenset(given), silence, sounds, start)


def _own_rate(sounds: SoundDataset, model: Model) -> int:
    """A recorder's 44.1 or 48 kHz is seldom the rate that a model was trained at."""
    rates = {sounds.rate(index) for index in spread(range(len(sounds)), CALIBRATION_SOUNDS)}
    if len(rates) > 1 or not rates <= set(voice.SPEECH_RATES):
        problem = f"{sounds.path} is at {' and '.join(map(str, sorted(rates)))} Hz, and {model.name} states no rate"
        raise UsageError(problem, "Give the one that it was trained at, such as --sample-rate 16000")
    return rates.pop()
