"""Finds the examples in a page of the manual, and runs them in order in one folder, as a reader would.

A fence is `sh`, `python` or `console`. In `console`, a command follows "$ ", and its output is shown below it. Where
that output starts with "armbench:", the command must fail and print that message, in which "..." stands for anything.
Tags follow the language: `sh slow with=torch`. A fence `text output` shows lines that the example before it must print.
"""

import importlib.util
import itertools
import os
import re
import resource
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import stand_ins
from support import missing, virtual

LANGUAGES = ("sh", "python", "console")
NOT_CODE = ("text", "json", "toml", "yaml", "csv", "markdown", "cntk")
TAGS = {
    "slow": "only `make test-slow` runs it",
    "fails": "it must end with a status other than 0, and no traceback",
    "continued": "it is run after the page's Python example before it, in the same process",
    "file": "file=NAME saves it under that name for later examples, and does not run it",
    "output": "the example before it prints each of its lines, apart from the numbers and what stands at each ...",
    "with": "with=torch,ck names the optional modules that it needs",
}
REASONS_NOT_TO_RUN = {
    "needs-hardware": "it needs a real board or its GPU",
    "needs-docker": "it builds or starts a container",
    "needs-large-data": "it needs a data set that cannot be had in a test, such as ImageNet",
    "installs-packages": "it installs something, from a registry or with root",
    "runs-the-tests": "it would start the tests from within the tests",
}
INSTALLS = r"\b(sudo|apt|pipx?3? install|uv (tool|pip)|micromamba|git clone|make|tools/test-\w+|armbench setup)\b"
FENCE = re.compile(r"^( *)```([^\n]*)\n(.*?)^\1```$", re.S | re.M)
FIGURE = re.compile(r"-?\d+([,.]\d+)*(e[-+]\d+)?( ([nµm]?s|[kMG]B)\b)?")


@dataclass
class Example:
    line: int
    language: str
    tags: dict[str, str]
    code: str
    output: str = ""

    @property
    def is_run(self):
        return (self.language in LANGUAGES or "file" in self.tags) and not self.tags.keys() & REASONS_NOT_TO_RUN

    @property
    def fault(self):
        """What is wrong with its fence, if anything."""
        if self.language not in LANGUAGES + NOT_CODE:
            return f"the language is not one of {LANGUAGES + NOT_CODE}"
        if unknown := self.tags.keys() - TAGS.keys() - REASONS_NOT_TO_RUN.keys():
            return f"{unknown} is neither one of {list(TAGS)} nor a reason: {list(REASONS_NOT_TO_RUN)}"
        if self.language == "text" and re.search(r"^\$ ", self.code, re.M):
            return "a command in a text fence is never run: fence it as console"
        if self.is_run and re.search(r"\bsudo\b", "\n".join(command for command, _ in self.steps())):
            return "no example is run as root: tag it installs-packages or needs-hardware"
        if "installs-packages" in self.tags and not re.search(INSTALLS, self.code):
            return "it installs nothing"
        return None

    def steps(self):
        """Pairs of a command and the output that is shown for it."""
        if self.language != "console":
            return [(self.code, "")]
        return re.findall(r"^\$ ((?:[^\n]*\\\n)*[^\n]*)\n(.*?)(?=^\$ |\Z)", self.code, re.S | re.M)


def examples_in(text):
    examples = []
    for fence in FENCE.finditer(text):
        language, *words = fence[2].split() or [""]
        tags = {name: value for name, _, value in (word.partition("=") for word in words)}
        examples.append(Example(text.count("\n", 0, fence.start()) + 1, language, tags, textwrap.dedent(fence[3])))
    for example, following in itertools.pairwise(examples):
        if "output" in following.tags:
            example.output = following.code
    return examples


class Reader:
    """Works in the current folder, with a home of its own and a pip that can fetch nothing."""

    def __init__(self, home):
        self.python_so_far = ""
        self.environment = {
            "HF_HOME": str(Path.home() / ".cache" / "huggingface"),
            **{name: value for name, value in os.environ.items() if not re.match(r"XDG_\w+_HOME", name)},
            "HOME": str(home),
            "ARMBENCH_CONFIG": str(home / "hosts.json"),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PIP_NO_INDEX": "1",
            # On a narrow screen, the marks of a busy machine would push columns out of a table.
            "COLUMNS": os.environ.get("ARMBENCH_TEST_COLUMNS", "200"),
        }

    def follow(self, examples):
        for example in examples:
            self._find_what_it_needs(example)
            if "file" in example.tags:
                Path(example.tags["file"]).parent.mkdir(parents=True, exist_ok=True)
                Path(example.tags["file"]).write_text(example.code)
            else:
                printed = "".join(self._run(example, command, shown) for command, shown in self._commands(example))
                for line in example.output.splitlines():
                    assert _is_in(FIGURE.sub("#", line), FIGURE.sub("#", printed)), f"line {example.line}: {line}"

    def _commands(self, example):
        if example.language != "python":
            return [(["bash", "-e", "-o", "pipefail", "-c", command], shown) for command, shown in example.steps()]
        self.python_so_far = (self.python_so_far if "continued" in example.tags else "") + example.code
        return [([sys.executable, "-c", self.python_so_far], "")]

    def _find_what_it_needs(self, example):
        commands = "\n".join(command for command, _ in example.steps())
        for module in filter(None, example.tags.get("with", "").split(",")):
            if not importlib.util.find_spec(module):
                missing(module)
        for board in set(re.findall(r"virtual:(pi4-trixie|pi4|pi5|pi32)(?![\w-])", commands)):
            virtual(board)
        stand_ins.provide_for(commands)

    def _run(self, example, command, shown):
        """Prints what the command did, so that `ARMBENCH_TEST_COLUMNS=100 pytest -s` gives the output for the page."""
        before = _seconds_of_children()
        done = subprocess.run(
            command, env=self.environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        output = done.stdout.decode(errors="replace")
        print(f"\n--- line {example.line}, {_seconds_of_children() - before:.1f} s of CPU\n$ {command[-1]}\n{output}")
        is_refusal = shown.startswith("armbench:")
        assert "Traceback" not in output, f"line {example.line}"
        assert (done.returncode != 0) == (is_refusal or "fails" in example.tags), f"line {example.line}"
        if is_refusal:
            assert _is_in(shown, output), f"line {example.line} shows another message"
        return output


def _is_in(shown, printed):
    """Wherever its lines wrap, and however wide its columns are."""
    pattern = ".*".join(re.escape("".join(part.split())) for part in shown.split("..."))
    return re.search(pattern, "".join(printed.split()))


def _seconds_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
