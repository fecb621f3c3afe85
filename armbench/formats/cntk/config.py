"""CNTK's outer configuration language: a tree of strings, each of which knows where it was written."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import lark

from armbench.support.errors import UsageError
from armbench.support.files import PathLike, read_text

COMMAND_LINE = "the command line"
MAX_LENGTH = 1_000_000
MAX_DEPTH = 50

# One level at a time: a value stays text until someone reads it as a block, a list or a program.
_ITEMS = lark.Lark(
    r"""
    start: item? (_SEPARATOR item?)*
    item: KEY ("=" value)?
    value: (WORD | QUOTED | group)+
    !group: "[" _inside "]" | "{" _inside "}" | "(" _inside ")"
    _inside: (WORD | QUOTED | _SEPARATOR | group)*
    KEY: /[^\s=;,"()\[\]{}]+/
    WORD: /[^\s;,"()\[\]{}]+/
    QUOTED: /"[^"]*"/
    _SEPARATOR: /[\n;,]/
    %ignore /[^\S\n]+/
    """,
    parser="lalr",
    propagate_positions=True,
)
_COMMENT = re.compile(r"^([^#\n]*[ \t])?#.*", re.MULTILINE)
_VARIABLE = re.compile(r"\$([A-Za-z_][\w.-]*)\$")
_BOOLEANS = dict.fromkeys(["t", "true", "1"], True) | dict.fromkeys(["f", "false", "0", ""], False)


@dataclass(frozen=True)
class Text:
    """A piece of a file, which starts on `line`."""

    text: str
    file: str
    line: int = 1

    @classmethod
    def read(cls, path: PathLike) -> Text:
        text = read_text(path)
        if len(text) > MAX_LENGTH:
            raise UsageError(f"{path} is longer than {MAX_LENGTH:,} characters, so it is not a recipe")
        return cls(_COMMENT.sub(r"\1", text), str(path))

    def place(self, line: int = 1) -> str:
        return self.file if self.file == COMMAND_LINE else f"{self.file}, line {self.line + line - 1}"

    def parse(self, parser: lark.Lark) -> lark.Tree:
        try:
            return parser.parse(self.text)
        except lark.UnexpectedInput as error:
            line = max(error.line, 1)
            ended = isinstance(error, lark.UnexpectedToken) and error.token.type == "$END"
            problem = "a value or a closing bracket is missing after" if ended else "cannot understand"
            excerpt = self.text.split("\n")[line - 1].strip()[:80]
            raise UsageError(f"{self.place(line)}: {problem} {excerpt!r}") from None


@dataclass
class Item:
    """`parts` has more than one text where later `[ ]` blocks were merged into the first."""

    key: str
    parts: list[Text]
    owner: Block
    used: bool = False
    blocks: list[Block] = field(default_factory=list)

    def error(self, problem: str) -> UsageError:
        return UsageError(f"{self.parts[-1].place()}: {self.key} {problem}")

    def text(self, reading: tuple[str, ...] = ()) -> str:
        if self.key in reading or len(reading) > MAX_DEPTH:
            raise self.error(f"is defined in terms of itself: {' -> '.join([*reading, self.key])}")
        return _unquoted(self.owner.substitute(self.parts[-1], (*reading, self.key)).text)

    def words(self) -> list[str]:
        return [_unquoted(word.strip()) for word in self.text().strip("()").split(":")]

    def number(self, text: str, low: float, high: float, whole: bool) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not low <= value < high or (whole and not value.is_integer()):
            limits = f"at least {low:g}" + (f" and below {high:g}" if value >= high else "")
            raise self.error(f"must be a {'whole ' * whole}number, {limits}, not '{text}'")
        return value

    def block(self) -> Block:
        """The value as `[ ... ]`, `{ ... }`, or a list of one such block."""
        if not self.blocks:
            block = Block(self.key, self.parts[0].place(), self.owner)
            for part in map(self.owner.substitute, self.parts):
                found = re.fullmatch(r"(\(\s*)?[\[{](.*)[\]}](?(1)\s*\))", part.text, re.DOTALL)
                if not found:
                    raise self.error("must be a block in [ ] or { }")
                if found[1] and re.search(r"[\]}]\s*:\s*[\[{]", found[2]):
                    raise self.error("has several blocks, and only one is supported")
                block.add(Text(found[2], part.file, part.line + (found[1] or "").count("\n")))
            self.blocks.append(block)
        return self.blocks[0]


@dataclass(frozen=True)
class Schedule:
    """A value for each epoch, as runs of (value, epochs). The last value holds from then on."""

    runs: tuple[tuple[float, int], ...]

    def at(self, epoch: int) -> float:
        """`epoch` counts from 0."""
        for value, count in self.runs:
            epoch -= count
            if epoch < 0:
                return value
        return self.runs[-1][0]


class Block:
    """Keys ignore case, and one that is missing is sought in the enclosing blocks. No default makes a key required."""

    def __init__(self, name: str, place: str, parent: Block | None = None) -> None:
        self.name, self.place, self.parent = name, place, parent
        self.items: dict[str, Item] = {}
        self._included: set[Path] = parent._included if parent else set()

    def include(self, path: PathLike) -> None:
        if Path(path).resolve() not in self._included:
            self._included.add(Path(path).resolve())
            self.add(Text.read(path))

    def add(self, source: Text) -> None:
        for tree in source.parse(_ITEMS).find_data("item"):
            key, *value = tree.children
            assert isinstance(key, lark.Token)
            spans = [v.meta for v in value if isinstance(v, lark.Tree)]
            text = source.text[spans[0].start_pos : spans[0].end_pos] if spans else "true"
            part, earlier = Text(text, source.file, source.line + tree.meta.line - 1), self.items.get(key.lower())
            if key.lower() in ("include", "configfile"):
                for path in _unquoted(text).split("+"):
                    self.include(path)
            elif earlier and text[0] == "[" and earlier.parts[0].text[0] in "[{":
                earlier.parts.append(part)
            else:
                self.items[key.lower()] = Item(str(key), [part], self)

    def find(self, key: str) -> Item | None:
        item = self.items.get(key.lower())
        if item is None:
            return self.parent.find(key) if self.parent else None
        item.used = True
        return None if _unquoted(item.parts[-1].text) == "default" else item

    def item(self, key: str) -> Item:
        if item := self.find(key):
            return item
        raise UsageError(f"{self.place}: {self.name} needs {key}")

    def one_of(self, *keys: str) -> Item | None:
        """The one of these alternatives that is set."""
        found = [item for key in keys if (item := self.find(key))]
        if len(found) > 1:
            raise found[1].error(f"cannot be given as well as {found[0].key}")
        return found[0] if found else None

    def substitute(self, source: Text, reading: tuple[str, ...] = ()) -> Text:
        values: dict[str, str] = {}
        length = len(source.text)

        def value(match: re.Match[str]) -> str:
            nonlocal length
            name, item = match[1], self.find(match[1])
            if item and name not in values:
                values[name] = item.text(reading)
            length += len(values.get(name, ""))
            if item and "\n" not in values[name] and length <= MAX_LENGTH:
                return values[name]
            problem = "is too long, or has several lines" if item else "is not defined at the top level"
            line = source.text.count("\n", 0, match.start()) + 1
            raise UsageError(f"{source.place(line)}: {match[0]} {problem}")

        return replace(source, text=_VARIABLE.sub(value, source.text))

    def block(self, key: str) -> Block:
        return self.item(key).block()

    def text(self, key: str, default: str | None = None) -> str:
        return default if default is not None and not self.find(key) else self.item(key).text()

    def choice(self, key: str, *choices: str) -> str:
        """One of `choices`, in their spelling. The first is the default."""
        text = self.text(key, choices[0])
        for choice in choices:
            if choice.lower() == text.lower():
                return choice
        raise self.item(key).error(f"= {text} is not supported; use {' or '.join(choices)}")

    def flag(self, key: str, default: bool) -> bool:
        text = self.text(key, str(default))
        if text.lower() not in _BOOLEANS:
            raise self.item(key).error(f"must be true or false, not '{text}'")
        return _BOOLEANS[text.lower()]

    def number(self, key: str, default: float | None = None, low: float = 0, whole: bool = False) -> float:
        if default is not None and not self.find(key):
            return default
        return self.item(key).number(self.text(key), low, 2**53 if whole else math.inf, whole)

    def integer(self, key: str, default: int | None = None, low: int = 0) -> int:
        return int(self.number(key, default, low, whole=True))

    def schedule(
        self, key: str, default: float | None = None, low: float = 0, high: float = math.inf, whole: bool = False
    ) -> Schedule:
        if default is not None and not self.find(key):
            return Schedule(((default, 1),))
        item, runs = self.item(key), []
        for word in item.words():
            value, star, count = word.partition("*")
            epochs = item.number(count, 1, math.inf, True) if star else 1
            runs.append((item.number(value, low, high, whole), int(epochs)))
        return Schedule(tuple(runs))

    def ignore(self, *keys: str) -> None:
        """Accept keys that make no difference here."""
        for key in keys:
            self.find(key)

    def unused(self) -> Iterator[Item]:
        """The items that nothing has read, here and in the blocks that have been read."""
        for item in self.items.values():
            if not item.used:
                yield item
            for block in item.blocks:
                yield from block.unused()


def read_config(path: PathLike, overrides: Iterable[str] = ()) -> Block:
    config = Block("the recipe", str(path))
    config.include(path)
    for override in overrides:
        if "=" not in override:
            raise UsageError(f"an override looks like key=value, not '{override}'")
        config.add(Text(override, COMMAND_LINE))
    return config


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(r'"[^"]*"', text) else text
