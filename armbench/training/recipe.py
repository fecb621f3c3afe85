"""Run a recipe's commands, after checking all of them."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from pathlib import Path

from armbench.formats.cntk.config import COMMAND_LINE, Block, read_config
from armbench.support.errors import UsageError
from armbench.support.files import PathLike
from armbench.support.overwriting import no_more_inputs, refuse_if_input, sparing_inputs
from armbench.training.actions import Edit, Test
from armbench.training.parallel import Team
from armbench.training.trainer import Train

ACTIONS: dict[str, type[Train | Test | Edit]] = {"train": Train, "test": Test, "eval": Test, "edit": Edit}


@sparing_inputs()
def run_recipe(path: PathLike, overrides: Iterable[str] = ()) -> None:
    config = read_config(path, overrides)
    team = Team(config)
    commands = item.words() if (item := config.find("command")) else ["train"]
    actions = [_action(config, command, team) for command in commands]
    prefix = config.text("stderr", "")
    log = Path(f"{prefix}_{'_'.join(commands)}.log") if prefix else None
    _refuse_unused(config)
    no_more_inputs()
    refuse_if_input(log)
    team.join()

    def say(line: str) -> None:
        if team.leads:
            print(line, flush=True)
            if log:
                _append(log, line)

    for number, (command, action) in enumerate(zip(commands, actions, strict=True)):
        say(f"# {command} command ({type(action).__name__.lower()} action)")
        action.run(say)
        team.agree(number, "the command that they have finished")
    say("COMPLETED.")


def _action(config: Block, command: str, team: Team) -> Train | Test | Edit:
    if not config.find(command):
        raise UsageError(f"{config.place} has no block called '{command}'; `command` lists the blocks to run")
    block = config.block(command)
    block.choice("precision", "float")
    block.choice("deviceId", "auto", "cpu", "-1")
    block.ignore("traceLevel", "numCPUThreads", "timestamping")
    return ACTIONS[block.choice("action", *ACTIONS)](block, team)


def _refuse_unused(config: Block) -> None:
    """A key at the top level may be a variable or another command, but one inside a command was meant to matter."""
    for item in config.unused():
        if item.owner is not config:
            raise item.error(f"is not supported in {item.owner.name}; docs/training.md lists what is")
        if item.parts[-1].file == COMMAND_LINE:
            advice = "a key inside a block is set like this: 'Train=[SGD=[maxEpochs=3]]'"
            warnings.warn(f"the override {item.key} has no effect; {advice}", stacklevel=1)


def _append(path: Path, line: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "a", encoding="utf-8") as file:
            print(line, file=file)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
