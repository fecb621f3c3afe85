"""BrainScript, NDL and MEL: three spellings of one lazy language of records and functions."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import lark

from armbench.formats.cntk.config import Text
from armbench.support.errors import UsageError

MAX_CALLS = 100_000

BRAINSCRIPT = lark.Lark(
    r"""
    ?start: record | "(" record ")"
    record: "[" (_member | ";")* "]" | "{" (_member | ";")* "}"
    _member: bind | define
    bind: NAME "=" array
    define: NAME ("(" parameters ")" | "{" parameters "}") "=" array
    parameters: (NAME ("," NAME)*)?
    ?array: sum (":" sum)*
    ?sum: product | sum (PLUS | MINUS) product -> operator
    ?product: signed | product (TIMES | ELEMENT_TIMES | DIVIDE) signed -> operator
    ?signed: atom | MINUS signed -> negative
    ?atom: NUMBER -> number | STRING -> string | NAME -> name | record | "(" array ")" | atom "." NAME -> member
         | NAME ("(" _arguments? ")" | "{" _arguments? "}") -> call
    _arguments: (option | array) ("," (option | array))*
    option: NAME "=" array
    PLUS: "+"
    MINUS: "-"
    TIMES: "*"
    ELEMENT_TIMES: ".*"
    DIVIDE: "/"
    STRING: /"[^"]*"|'[^']*'/
    %import common (CNAME, NUMBER, WS, C_COMMENT, CPP_COMMENT)
    NAME: CNAME
    %ignore WS
    %ignore C_COMMENT
    %ignore CPP_COMMENT
    """,
    parser="lalr",
    propagate_positions=True,
)
# A word is a name, a number or a path. $variables$ go in after parsing, so that any path can be one word.
NDL = lark.Lark(
    r"""
    start: _statements -> record
    record: "[" _statements "]" | "{" _statements "}"
    _statements: (bind | macro | call | ";")*
    bind: WORD "=" (_value | record)
    macro: call record
    call: WORD "(" ((option | _value) ("," (option | _value))*)? ")"
    option: WORD "=" _value
    _value: word | string | call
    word: WORD
    string: STRING
    WORD: /[^\s=;,"()\[\]{}]+/
    STRING: /"[^"]*"/
    %ignore /\s+/
    """,
    parser="lalr",
    propagate_positions=True,
)
_OPERATORS = {"+": "Plus", "-": "Minus", "*": "Times", ".*": "ElementTimes", "/": "Divide"}


class Word(str):
    """An NDL word that names nothing. It is text where text is wanted, and a mistake anywhere else."""


class PlacedError(UsageError):
    """Already says which file and line."""


@dataclass(frozen=True)
class Definition:
    tree: lark.Tree
    source: Text

    @property
    def is_record(self) -> bool:
        return self.tree.data == "bind" and _branches(self.tree)[0].data == "record"


@dataclass(eq=False)
class Scope:
    """A record, or the locals of one call. Members are worked out when first needed. `result` is a macro's value."""

    interpreter: Interpreter
    path: str = ""
    parent: Scope | None = None
    definitions: dict[str, Definition] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    result: Any = None
    _busy: set[str] = field(default_factory=set)

    def define(self, record: lark.Tree, source: Text) -> None:
        for tree in _branches(record):
            head = _branches(tree)[0] if tree.data == "macro" else tree
            key = self.interpreter.key(
                f"{source.file}@{tree.meta.start_pos}" if tree.data == "call" else str(head.children[0])
            )
            if key in self.definitions:
                raise PlacedError(f"{source.place(tree.meta.line)}: {head.children[0]} is defined twice")
            self.definitions[key] = Definition(tree, source)

    def holder(self, name: str) -> Scope | None:
        key = self.interpreter.key(name)
        if key in self.values or key in self.definitions:
            return self
        return self.parent.holder(name) if self.parent else None

    def member(self, name: str) -> Any:
        key = self.interpreter.key(name)
        if key not in self.values:
            if key not in self.definitions:
                raise UsageError(f"{self.path or 'the network'} has no member {name}")
            if key in self._busy:
                raise UsageError(f"{name} depends on itself, and recurrent networks are not supported")
            self._busy.add(key)
            tree, source = self.definitions[key].tree, self.definitions[key].source
            if tree.data == "bind":
                path = f"{self.path}.{tree.children[0]}".lstrip(".")
                self.values[key] = self.interpreter.evaluate(_branches(tree)[0], self, source, path)
            elif tree.data == "call":
                self.values[key] = self.interpreter.evaluate(tree, self, source, self.path)
            else:
                self.values[key] = Function(tree, source, self)
        return self.values[key]

    def members(self) -> dict[str, Any]:
        return {key: self.member(key) for key in self.definitions}


@dataclass(frozen=True)
class Function:
    tree: Any
    source: Text
    scope: Scope


@dataclass
class Interpreter:
    """`primitive(function, path, place, arguments, options)` does the calls that the program does not define."""

    primitive: Callable[[str, str, str, list[Any], dict[str, Any]], Any]
    ignore_case: bool = False
    substitute: Callable[[Text], Text] = lambda text: text
    _calls: int = 0

    def key(self, name: str) -> str:
        return name.lower() if self.ignore_case else name

    def evaluate(self, tree: Any, scope: Scope, source: Text, path: str) -> Any:
        """`path` is the name that the value is about to get."""

        def value(branch: lark.Tree, name: str = path) -> Any:
            return self.evaluate(branch, scope, source, name)

        def primitive(function: str, arguments: list[Any], options: dict[str, Any]) -> Any:
            return self.primitive(function, path, source.place(tree.meta.line), arguments, options)

        def text(token: str) -> str:
            return self.substitute(Text(str(token), source.file, source.line + tree.meta.line - 1)).text

        with _placed(source, tree):
            match tree.data, *tree.children:
                case "number", token:
                    return float(token)
                case "string", token:
                    return text(token[1:-1])
                case "word", token:
                    return self._word(text(token), scope)
                case "name", token:
                    if holder := scope.holder(token):
                        return holder.member(token)
                    if token in ("true", "false"):
                        return str(token)
                    raise UsageError(f"{token} is not defined")
                case "array", *items:
                    return tuple(result(value(item)) for item in items)
                case "record", *_:
                    record = Scope(self, path, scope)
                    record.define(tree, source)
                    return record
                case "member", owner, token:
                    return _member(value(owner), token)
                case "negative", _, operand:
                    return primitive("Minus", [0.0, result(value(operand))], {})
                case "operator", left, token, right:
                    return primitive(_OPERATORS[token], [result(value(left)), result(value(right))], {})
            function, *given = tree.children
            arguments = [value(branch) for branch in given if branch.data != "option"]
            options = {}
            for key, branch in (option.children for option in given if option.data == "option"):
                literal = key.lower() == "tag" and branch.data == "word"  # `label = Input(10, tag = label)`
                options[key.lower()] = text(branch.children[0]) if literal else result(value(branch))
            holder = scope.holder(function)
            if holder and (definition := holder.definitions.get(self.key(function))) and definition.tree.data != "bind":
                return self._call(holder.member(function), function, arguments, options, path)
            return primitive(str(function), list(map(result, arguments)), options)

    def _word(self, word: str, scope: Scope) -> Any:
        if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", word):
            return float(word)
        if holder := scope.holder(word):  # an edited model's names hold dots
            return holder.member(word)
        first, *rest = word.split(".")
        if not (holder := scope.holder(first)) or not isinstance(value := holder.member(first), Scope):
            return Word(word)
        for name in rest:
            value = _member(value, name)
        return value

    def _call(self, function: Function, name: str, arguments: list[Any], options: dict[str, Any], path: str) -> Any:
        self._calls += 1
        if self._calls > MAX_CALLS:
            raise UsageError(f"the network makes more than {MAX_CALLS:,} calls")
        *_, head, body = function.tree.children
        is_macro = function.tree.data == "macro"
        names = [branch.children[0] for branch in head.children[1:]] if is_macro else head.children
        if len(names) != len(arguments) or options:
            raise UsageError(f"{name} takes ({', '.join(map(str, names))}), and no options")
        local = Scope(
            self, path, function.scope, values={self.key(n): a for n, a in zip(names, arguments, strict=True)}
        )
        if not is_macro:
            return self.evaluate(body, local, function.source, path)
        local.define(body, function.source)
        members = local.members()
        local.result = result(members.get(self.key(name), next(reversed(members.values()), None)))
        return local


def result(value: Any) -> Any:
    """A macro's instance stands for its result."""
    return value.result if isinstance(value, Scope) and value.result is not None else value


def _member(owner: Any, name: str) -> Any:
    if not isinstance(owner, Scope):
        raise UsageError(f"only a record or a macro has members, so there is no .{name}")
    return owner.member(name)


def _branches(tree: lark.Tree) -> list[lark.Tree]:
    return [child for child in tree.children if isinstance(child, lark.Tree)]


@contextmanager
def _placed(source: Text, tree: lark.Tree) -> Iterator[None]:
    try:
        yield
    except PlacedError:
        raise
    except (UsageError, RecursionError) as error:
        place = source.place(getattr(tree.meta, "line", 1))
        problem = "calls are nested too deeply" if isinstance(error, RecursionError) else str(error)
        raise PlacedError(problem if problem.startswith(place) else f"{place}: {problem}") from None
