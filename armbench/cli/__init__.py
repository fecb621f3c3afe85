"""Thin commands over the Python API."""

from __future__ import annotations

import atexit
import gc
import importlib
import io
import json
import os
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from types import ModuleType
from typing import NoReturn

import click

from armbench import __version__
from armbench.support import interrupts
from armbench.support.errors import ArmbenchError

# Each is the function of that name in the module of that name, imported only when it is used.
COMMANDS = (
    "run",
    "compare",
    "sweep",
    "report",
    "eval",
    "profile",
    "trace",
    "export",
    "models",
    "doctor",
    "setup",
    "mlperf",
    "ck",
    "train",
    "cache",
    "completion",
)
COMPLETING = "_ARMBENCH_COMPLETE"  # click's name for the variable that a shell sets when Tab is pressed
INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Each one's whole first sentence, where click would cut it short."""
        found = {name: self.get_command(ctx, name) for name in COMMANDS}
        with formatter.section("Commands"):
            formatter.write_dl([(name, one.get_short_help_str(sys.maxsize)) for name, one in found.items() if one])

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        command = getattr(importlib.import_module(f"armbench.cli.{name}"), name)
        return _completion().with_suggestions(command) if COMPLETING in os.environ else command


def _completion() -> ModuleType:
    return importlib.import_module("armbench.cli.completion")


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="armbench")
def commands() -> None:
    """Benchmark neural-network inference on Arm boards. Start with: armbench run lenet --target neon"""


def _heeding_signals(arguments: list[str]) -> AbstractContextManager[None]:
    """`train` has no worker to end and no result to save, so it need not unwind through JAX."""
    if arguments[:1] == ["train"]:
        return interrupts.ending_at_signals("\narmbench: interrupted", INTERRUPTED)
    return interrupts.raising_at_signals()


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a board's locale may have no µ
        sys.stdout.reconfigure(encoding="utf-8" if "--json" in arguments else None, errors="replace")
    atexit.register(gc.freeze)  # or Python would search all of its modules for garbage as it ends
    if COMPLETING in os.environ:
        _completion()  # which mends click's reading of bash's words
    unsaved = None
    try:
        with _heeding_signals(arguments):
            sys.exit(commands.main(arguments, "armbench", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        message, status = error.format_message(), error.exit_code
    except ArmbenchError as error:
        message, status, unsaved = str(error), error.exit_status, getattr(error, "result", None)
    except OSError as error:
        message, status = f"{error.filename or 'the system reported'}: {error.strerror or error}", 2
    except MemoryError:
        message, status = "there is not enough memory to prepare this model; try a smaller --batch", 1
    except (click.Abort, KeyboardInterrupt):
        message, status = "interrupted", INTERRUPTED
    if "--json" in arguments:
        print(json.dumps({"status": "failed", "error": message} | ({"result": unsaved.to_dict()} if unsaved else {})))
    elif unsaved:
        importlib.import_module("armbench.views.terminal.result").show(unsaved)
    print(f"armbench: {message}", file=sys.stderr)
    sys.exit(status)
