"""The test and edit actions. Making one reads and checks its block; `run` does the work."""

from __future__ import annotations

import math

from armbench.formats.cntk.config import Block
from armbench.formats.cntk.network import EditScript
from armbench.formats.trained.saved_model import SavedModel
from armbench.support.interrupts import uninterrupted
from armbench.support.overwriting import refuse_if_input, sparing_inputs
from armbench.training import checkpoints
from armbench.training.parallel import Team
from armbench.training.progress import Say, Tally
from armbench.training.readers import open_reader
from armbench.training.step import Step

TEST_MINIBATCH = 40960
TEST_VALUES = 1 << 22  # which bounds the default minibatch, where samples are large


class Test:
    def __init__(self, block: Block, team: Team) -> None:
        self.team, self.path = team, checkpoints.model_path(block)
        self.reader = open_reader(block.block("reader"))
        self.count = block.integer("epochSize", 0) or self.reader.count
        self.batch = int(block.schedule("minibatchSize", 0, low=1, whole=True).at(0))
        self.report_every = block.integer("numMBsToShowResult", 100)

    def run(self, say: Say) -> None:
        model = SavedModel.read(self.path)
        self.reader.bind(model)
        sample = sum(math.prod(spec.shape) for spec in self.reader.specs.values())
        batch = min(self.batch or min(TEST_MINIBATCH, TEST_VALUES // sample + 1), self.count)
        step = Step(model, batch, self.team)
        values, logs, network = step.initial_values(), step.logs(), step.network
        order = network.evaluations + network.criteria
        whole, recent = Tally(network.measures), Tally(network.measures)
        for _, count, inputs in step.minibatches(self.reader, range(self.count), batch):
            sums = step.test(values, inputs, count, logs)
            whole.add(sums, count)
            recent.add(sums, count)
            if recent.last - recent.first + 1 == self.report_every:
                say(f"Minibatch[{recent.first}-{recent.last}]: {recent.figures(order)}")
                recent = Tally(network.measures, recent.last + 1)
        say(f"Final Results: Minibatch[1-{whole.last}]: {whole.figures(order, perplexity=True)}")


class Edit:
    def __init__(self, block: Block, team: Team) -> None:
        self.team, self.script = team, EditScript(block)

    def run(self, say: Say) -> None:
        if not self.team.leads:
            return
        with sparing_inputs():
            edited = self.script.run()
            refuse_if_input(*edited)
        for path, model in edited.items():
            with uninterrupted():
                model.write(path)
            say(f"Saved the edited model as '{path}'")
