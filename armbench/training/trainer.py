"""The train action. Making it reads and checks its block; `run` does the work."""

from __future__ import annotations

import math
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from armbench.formats.cntk.config import Block
from armbench.formats.cntk.network import from_brainscript, from_ndl
from armbench.formats.trained.saved_model import SavedModel, is_saved_model
from armbench.graph.trace_log import TraceLog
from armbench.support.errors import ArmbenchError, UsageError
from armbench.support.interrupts import uninterrupted
from armbench.support.overwriting import refuse_if_input, sparing_inputs
from armbench.training import checkpoints
from armbench.training.checkpoints import Checkpoint
from armbench.training.from_model import from_model
from armbench.training.parallel import SHARED, SPLIT, Team, own_part, residual_shapes
from armbench.training.progress import Say, Tally
from armbench.training.readers import open_reader
from armbench.training.sgd import Sgd
from armbench.training.step import State, Step

BUILDERS = ("BrainScriptNetworkBuilder", "NDLNetworkBuilder", "ModelBuilder")


class Train:
    def __init__(self, block: Block, team: Team) -> None:
        self.team, self.path = team, checkpoints.model_path(block)
        self.resume, self.seed = block.flag("makeMode", True), block.integer("randomSeedOffset", 0)
        self.sgd = Sgd(block.block("SGD"), team.parallel)
        self.reader = open_reader(block.block("reader"))
        if not (builder := block.one_of(*BUILDERS)):
            raise UsageError(f"{block.place}: {block.name} needs a network, from one of {', '.join(BUILDERS)}")
        if builder.key.lower() == "modelbuilder":
            self.build = from_model(builder.block())
        else:
            is_ndl, name = builder.key.lower() == "ndlnetworkbuilder", self.path.name.split(".")[0] or "model"
            model = from_ndl(builder.block(), name, self.seed) if is_ndl else from_brainscript(builder, name, self.seed)
            self.reader.bind(model)
            self.build = lambda: model

    def run(self, say: Say) -> None:
        refuse_if_input(*checkpoints.files(self.path))
        last = checkpoints.latest(self.path) if self.resume else None
        done = last.epochs if last else self.sgd.epochs * (self.resume and is_saved_model(self.path))
        self.team.agree(done, "the epoch to start from")
        if done >= self.sgd.epochs:
            if last and last.model_path != self.path:
                raise UsageError(f"{last.model_path} is already past maxEpochs: raise that, or set makeMode=false")
            say(f"No further training is necessary: {self.path} is there. makeMode=false starts afresh.")
            return
        if last:
            say(f"Starting from checkpoint. Loading network from '{last.model_path}'.")
        model = SavedModel.read(last.model_path) if last else self._built()
        self.reader.bind(model)
        self._train(replace(model, specs=self.reader.specs), last, say)

    @sparing_inputs()
    def _built(self) -> SavedModel:
        model = self.build()
        for constant in model.constants.values():
            constant.fingerprint()  # reads its file, which makes that an input
        refuse_if_input(*checkpoints.files(self.path))
        return model

    def _train(self, model: SavedModel, last: Checkpoint | None, say: Say) -> None:
        sgd, team, size = self.sgd, self.team, self.sgd.epoch_size or self.reader.count
        first, seen = (last.epochs, last.samples) if last else (0, 0)
        batch = min(sgd.minibatch_size(first), size)
        step = Step(model, batch, team)
        if not step.multipliers:
            raise UsageError(f"{step.network.name} has no weight that can learn")
        count = sum(math.prod(model.constants[number].shape) for number in step.multipliers)
        say(f"Training {count} parameters in {len(step.multipliers)} parameter tensors.")
        state, logs = self._restored(model, step, last), step.logs()
        for epoch in range(first, sgd.epochs):
            if batch != min(sgd.minibatch_size(epoch), size):
                batch = min(sgd.minibatch_size(epoch), size)
                step = Step(model, batch, team)
            residuals = (state.residuals or self._residuals(state, None)) if sgd.one_bit(epoch) else {}
            state = self._epoch(epoch, step, state._replace(residuals=residuals), range(seen, seen + size), logs, say)
            seen += size
            path = self.path if epoch + 1 == sgd.epochs else Path(f"{self.path}.{epoch + 1}")
            self._save(model, state, Checkpoint(path, epoch + 1, seen, team.size * bool(residuals)))
            say(f"SGD: Saving checkpoint model '{path}'")

    def _epoch(self, epoch: int, step: Step, state: State, positions: range, logs: list[TraceLog], say: Say) -> State:
        sgd, measures = self.sgd, step.network.measures
        batch, title = sgd.minibatch_size(epoch), f"Epoch[{epoch + 1:2d} of {sgd.epochs}]"
        rates = sgd.rates(epoch, batch)
        say(
            f"Starting Epoch {epoch + 1}: learning rate per sample = {rates.per_sample:f}  "
            f"effective momentum = {rates.momentum:f}"
        )
        whole, recent = Tally(measures), Tally(measures)
        for start, count, inputs in step.minibatches(self.reader, positions, batch):
            seed = zlib.crc32(f"{self.seed} {start}".encode())
            state, sums = step.train(state, inputs, count, sgd.rates(epoch, count), seed, logs)
            whole.add(sums, count)
            recent.add(sums, count)
            if recent.last - recent.first + 1 == sgd.report_every:
                span = f"{recent.first:4d}-{recent.last:4d}, {100 * whole.samples / len(positions):.2f}%"
                figures, seconds = _finite(recent, title).figures(), recent.seconds
                say(
                    f" {title}-Minibatch[{span}]: {figures}; "
                    f"time = {seconds:.4f}s; samplesPerSecond = {recent.samples / seconds:.1f}"
                )
                recent = Tally(measures, recent.last + 1)
        say(
            f"Finished {title}: [Training] {_finite(whole, title).figures()}; totalSamplesSeen = {positions.stop}; "
            f"learningRatePerSample = {rates.per_sample:.8g}; epochTime={whole.seconds:.6g}s"
        )
        return state

    def _restored(self, model: SavedModel, step: Step, last: Checkpoint | None) -> State:
        velocities = {}
        for number in step.multipliers:
            shape = model.constants[number].shape
            velocity = last.archive.array(f"velocities/{number}", shape) if last else np.zeros(shape, np.float32)
            velocities[number] = self.team.place(velocity, SHARED)
        state = State(step.initial_values(), velocities, {})
        kept = last and last.one_bit_processes == self.team.size
        return state._replace(residuals=self._residuals(state, last)) if kept else state

    def _residuals(self, state: State, last: Checkpoint | None) -> dict[int, tuple[object, ...]]:
        def residual(name: str, shape: tuple[int, ...]) -> object:
            own = last.archive.array(name, (-1, *shape))[self.team.rank] if last else np.zeros(shape, np.float32)
            return self.team.place(own, SPLIT)

        shapes = {number: residual_shapes(v.shape, self.team.size) for number, v in state.velocities.items()}
        return {n: tuple(residual(f"residuals/{n}/{i}", s) for i, s in enumerate(pair)) for n, pair in shapes.items()}

    def _save(self, model: SavedModel, state: State, checkpoint: Checkpoint) -> None:
        values = {number: own_part(value) for number, value in state.values.items()}
        if not all(np.isfinite(value).all() for n, value in values.items() if model.constants[n].origin != "derived"):
            raise ArmbenchError(f"the weights are not finite after epoch {checkpoint.epochs}: lower the learning rate")
        arrays = {f"velocities/{number}": own_part(velocity) for number, velocity in state.velocities.items()}
        for number, pair in state.residuals.items():
            arrays |= {f"residuals/{number}/{i}": self.team.gather(residual) for i, residual in enumerate(pair)}
        if self.team.leads:
            with uninterrupted():
                checkpoints.save(self.path, checkpoint, model.with_values(values), arrays, self.sgd.keep_checkpoints)


def _finite(tally: Tally, title: str) -> Tally:
    if not math.isfinite(tally.means()[tally.measures[0]]):
        raise ArmbenchError(f"{title}: {tally.measures[0].name} is not a finite number: lower the learning rate")
    return tally
