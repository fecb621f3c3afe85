"""Write docs/options.md from the commands themselves, so that the two cannot disagree."""

import inspect
from pathlib import Path

import click

from armbench.cli import COMMANDS, commands

PAGE = Path(__file__).resolve().parent.parent / "docs" / "options.md"
INTRODUCTION = """\
# Commands and options

This page has the same text as `armbench COMMAND --help`, and `tools/write_options_page.py` writes it.
Each command is listed with the options that are its own. Those that several commands take are listed once, under
[Shared options](#shared-options).

A TIME is a number with a unit, as in `33ms`, `10s` or `5min`."""
SHARED_INTRODUCTION = "Each of these options means the same on every command in its last column."


def all_commands(group=commands, prefix=""):
    context = click.Context(group)
    for name in COMMANDS if group is commands else group.list_commands(context):
        command = group.get_command(context, name)
        yield from all_commands(command, f"{name} ") if isinstance(command, click.Group) else [(prefix + name, command)]


def row(*cells):
    return "| " + " | ".join(" ".join(cell.replace("|", "\\|").split()) for cell in cells) + " |"


def page():
    lines, sections = [INTRODUCTION], {}
    for name, command in all_commands():
        context, own = click.Context(command), []
        for option in (parameter for parameter in command.params if isinstance(parameter, click.Option)):
            flag, text = option.get_help_record(context)
            if getattr(option, "section", "Options") == "Options":
                own.append(row(f"`{flag}`", text))
            else:
                sections.setdefault(option.section, {}).setdefault((flag, text), []).append(name)
        usage = " ".join(piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]")
        lines += ["", f"## armbench {name} {usage}".rstrip(), "", inspect.cleandoc(command.help).replace("\b\n", "")]
        lines += ["", "| Option | Meaning |", "|---|---|", *own] if own else []
    lines += ["", "# Shared options", "", SHARED_INTRODUCTION]
    for title, options in sections.items():
        lines += ["", f"## {title}", "", "| Option | Meaning | Commands |", "|---|---|---|"]
        lines += [row(f"`{flag}`", text, ", ".join(names)) for (flag, text), names in options.items()]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
