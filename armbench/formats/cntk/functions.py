"""CNTK's built-in functions, as graph nodes. CNTK lists axes fastest first, and leaves out the batch."""

from __future__ import annotations

import inspect
import math
import operator
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

from armbench.formats.cntk.language import Word
from armbench.formats.cntk.parameter import Parameter
from armbench.graph import ops
from armbench.graph.graph import Node, scalar
from armbench.graph.ops import Shape
from armbench.graph.rewrite import along_channels
from armbench.graph.trace_log import NO_LIMIT, TraceSettings
from armbench.graph.trainable import Measure, MeasureKind
from armbench.support.errors import UsageError

MAX_VALUES = 2**31
Operand = Node | Parameter | float
_ROLES = {"criteria": "criterion", "eval": "evaluation"}
_UNARY = {
    "sigmoid": ops.Unary("logistic"),
    "tanh": ops.Unary("tanh"),
    "rectifiedlinear": ops.RELU,
    "relu": ops.RELU,
    "exp": ops.Unary("exp"),
    "log": ops.Unary("log"),
    "softmax": ops.Softmax(1),
    "dropout": ops.Dropout(),
}


@dataclass
class Functions:
    """Builds one network at one batch size. Options are in lower case, and annotations say what each argument takes."""

    batch: int
    seed: int
    inputs: dict[str, Node] = field(default_factory=dict)
    parameters: list[Parameter] = field(default_factory=list)
    time_constants: dict[Node, float] = field(default_factory=dict)
    roles: dict[str, list[Any]] = field(
        default_factory=lambda: {role: [] for role in ("feature", "label", "criterion", "evaluation", "output")}
    )
    warnings: list[str] = field(default_factory=list)
    name: str = ""
    place: str = ""

    def table(self) -> dict[str, Callable[..., Any]]:
        return {
            **{name: partial(self.unary, op) for name, op in _UNARY.items()},
            **dict.fromkeys(["parameter", "learnableparameter", "parametertensor"], self.parameter),
            **dict.fromkeys(["const", "constant"], self.number),
            **dict.fromkeys(["classificationerror", "errorprediction"], self.classification_error),
            **dict.fromkeys(["elementtimes", "scale"], partial(self.binary, "mul")),
            "imageparameter": self.parameter,
            "input": self.input,
            "imageinput": self.image_input,
            "plus": self.plus,
            "minus": partial(self.binary, "sub"),
            "divide": partial(self.binary, "div"),
            "times": self.times,
            "convolution": self.convolution,
            "maxpooling": partial(self.pooling, "max"),
            "averagepooling": partial(self.pooling, "mean"),
            "batchnormalization": self.batch_norm,
            "trace": self.trace,
            "crossentropywithsoftmax": partial(self.measure, "softmax_cross_entropy"),
            "crossentropy": partial(self.measure, "cross_entropy"),
            "logistic": partial(self.measure, "logistic"),
            "squareerror": partial(self.measure, "square_error"),
        }

    def __call__(self, function: str, name: str, place: str, arguments: list[Any], options: dict[str, Any]) -> Any:
        if not (method := self.table().get(function.lower())):
            raise UsageError(f"{function} is not supported; docs/training.md lists what is")
        self.name, self.place = name, place
        tag = str(options.pop("tag", "")).lower()
        if tag and _ROLES.get(tag, tag) not in self.roles:
            raise UsageError(f"tag = {tag} is not one of {', '.join(self.roles)}")
        if "imagelayout" not in inspect.signature(method).parameters:
            _expect_planes(options.pop("imagelayout", "cudnn"))
        try:
            value = _checked_call(method, arguments, options)
        except UsageError as error:
            raise UsageError(f"{function}{f' for {name}' if name else ''}: {error}") from None
        if tag:
            self.roles[_ROLES.get(tag, tag)].append(value)
        return value

    def node(self, op: ops.Op, *inputs: Node) -> Node:
        return Node(op, inputs, (self.name,))

    def number(self, value: float) -> float:
        return value

    def input(self, *dims: Shape) -> Node:
        if self.name in self.inputs:
            raise UsageError("each input needs a name of its own")
        self.inputs[self.name] = self.node(ops.Input((self.batch, *_trimmed(_joined(dims))[::-1])))
        return self.inputs[self.name]

    def image_input(self, width: int, height: int, channels: int, *, imagelayout: str = "HWC") -> Node:
        _expect_planes(imagelayout if channels > 1 else "cudnn")
        self.inputs[self.name] = self.node(ops.Input((self.batch, *_joined(((channels, height, width),)))))
        return self.inputs[self.name]

    def parameter(
        self,
        *dims: Shape,
        init: str = "uniform",
        initvaluescale: float = 1,
        value: float = 0,
        initvalue: float = math.nan,
        learningratemultiplier: float = 1,
        randomseed: float = -1,
        initoncpuonly: bool = True,
    ) -> Parameter:
        init, value = (init.lower(), value) if math.isnan(initvalue) else ("fixedvalue", initvalue)
        seed = (self.seed, int(randomseed) if randomseed >= 0 else len(self.parameters) + 1)
        self.parameters.append(
            Parameter(self.name, _joined(dims), init, initvaluescale, value, seed, learningratemultiplier)
        )
        return self.parameters[-1]

    def unary(self, op: ops.Op, x: Node, /) -> Node:
        ops.expect(op != ops.Softmax(1) or len(x.shape) == 2, "needs a vector")
        return self.node(op, x)

    def binary(self, kind: Any, a: Operand, b: Operand, /) -> Node | float:
        if isinstance(a, float) and isinstance(b, float):
            ops.expect(b or kind != "div", "divides by zero")
            return getattr(operator, "truediv" if kind == "div" else kind)(a, b)
        like = next((x for x in (a, b) if isinstance(x, Node)), None)
        if like is None:
            raise UsageError("needs an operand that comes from an input")
        return self.node(ops.Binary(kind), _broadcast(a, like), _broadcast(b, like))

    def plus(self, a: Operand, b: Operand) -> Node | float:
        for layer, bias in ((a, b), (b, a)):
            if isinstance(layer, Node) and isinstance(layer.op, ops.Dense | ops.Conv) and isinstance(bias, Parameter):
                per_channel = _trimmed(bias.dims) == _trimmed(along_channels(layer)[:0:-1])
                if per_channel and len(layer.inputs) == 2:
                    return self.node(layer.op, *layer.inputs, bias.shaped((bias.size,)))
        return self.binary("add", a, b)

    def times(self, a: Operand, x: Operand) -> Node | float:
        if isinstance(a, float) or isinstance(x, float):
            return self.binary("mul", a, x)
        if not (isinstance(a, Parameter) and isinstance(x, Node)):
            raise UsageError("needs a parameter on the left, and on the right a value that comes from an input")
        fan_in = x.size // self.batch
        if a.size != a.dims[0] * fan_in:
            fits = a.dims[0] == fan_in and len(a.dims) <= 2 and not a.node
            ops.expect(fits, f"{a.name} is {list(a.dims)}, which does not fit an input of {fan_in} values")
            declared, a.dims = list(a.dims), (a.size // fan_in, fan_in)
            self.warnings.append(f"{self.place}: {a.name} is {declared}, so its transpose {list(a.dims)} is used")
        return self.node(ops.Dense(), x, a.shaped((a.dims[0], fan_in)))

    def convolution(
        self,
        w: Parameter,
        x: Node,
        width: int,
        height: int,
        maps: int,
        across: int,
        down: int,
        *,
        zeropadding: bool = False,
    ) -> Node:
        pads = tuple(((size - 1) // 2, size // 2) for size in (height, width)) if zeropadding else ops.NO_PADS
        return self.node(ops.Conv((down, across), pads), x, w.shaped((maps, x.shape[1], height, width)))

    def pooling(self, kind: Any, x: Node, width: int, height: int, across: int, down: int, /) -> Node:
        return self.node(ops.Pool(kind, (height, width), (down, across)), x)

    def batch_norm(
        self,
        x: Node,
        scale: Parameter,
        bias: Parameter,
        mean: Parameter,
        variance: Parameter,
        *,
        spatial: bool = False,
        epsilon: float = 1e-5,
        normalizationtimeconstant: float = 0,
    ) -> Node:
        ops.expect(spatial or len(x.shape) == 2, "a feature map needs spatial = true")
        ops.expect(epsilon > 0 and normalizationtimeconstant >= 0, "epsilon and the time constant must be positive")
        node = self.node(ops.BatchNorm(epsilon), x, *(p.shaped(x.shape[1:2]) for p in (mean, variance, scale, bias)))
        self.time_constants[node] = normalizationtimeconstant
        return node

    def trace(
        self,
        x: Node,
        *,
        say: str = "",
        logfirst: float = 10,
        logfrequency: float = 100,
        loggradienttoo: bool = False,
        onlyuptorow: float = NO_LIMIT,
    ) -> Node:
        settings = TraceSettings(str(say), int(logfirst), int(logfrequency), loggradienttoo, int(onlyuptorow))
        return self.node(ops.Trace(asdict(settings)), x)

    def measure(self, kind: MeasureKind, target: Node, prediction: Node, /) -> Measure:
        sizes = [x.size // self.batch for x in (target, prediction)]
        ops.expect(sizes[0] == sizes[1], f"cannot compare {sizes[0]} values with {sizes[1]}")
        unnamed = not self.name or self.name.lower().endswith("nodes")  # written straight into a list of roles
        return Measure(kind if unnamed else self.name, kind, target, prediction)

    def classification_error(self, target: Node, prediction: Node, top: int = 1, *, topn: int = 1) -> Measure:
        return replace(self.measure("classification_error", target, prediction), top=max(top, topn))


def _checked_call(method: Callable[..., Any], arguments: list[Any], options: dict[str, Any]) -> Any:
    signature = inspect.signature(method)
    try:
        bound = signature.bind(*arguments, **options)
    except TypeError as error:
        raise UsageError(
            str(error).replace("got an unexpected keyword argument", "does not support the option")
        ) from None
    for name, value in bound.arguments.items():
        kind = signature.parameters[name].annotation
        bound.arguments[name] = tuple(_converted(v, kind) for v in value) if name == "dims" else _converted(value, kind)
    return method(*bound.args, **bound.kwargs)


def _converted(value: Any, kind: str) -> Any:
    match kind, value:
        case ("Node" | "Operand", Node()) | ("Parameter" | "Operand", Parameter()) | ("str", str()):
            return value
        case "float" | "Operand", float() if math.isfinite(value):
            return value
        case "int", float() if value.is_integer() and value >= 1:
            return int(value)
        case "Shape", tuple() | float():
            return tuple(_converted(item, "int") for item in (value if isinstance(value, tuple) else (value,)))
        case "bool", str() if value.lower() in ("true", "false"):
            return value.lower() == "true"
        case _, Word() if kind != "bool":
            raise UsageError(f"{value} is not defined")
    wanted = {"Node": "a value that comes from an input", "Parameter": "a parameter", "bool": "true or false"}
    wanted |= {"int": "a whole number above 0", "Shape": "dimensions", "float": "a number", "str": "text"}
    found = repr(value) if isinstance(value, str | float) else getattr(value, "name", "something else")
    raise UsageError(f"needs {wanted.get(kind, 'a tensor or a number')}, not {found}")


def _expect_planes(layout: object) -> None:
    ops.expect(str(layout).lower() in ("cudnn", "chw"), f'imageLayout = {layout} is not supported; use "cudnn"')


def _joined(dims: tuple[Shape, ...]) -> Shape:
    joined = sum(dims, ())
    ops.expect(
        joined and math.prod(joined) < MAX_VALUES, f"needs dimensions that hold fewer than {MAX_VALUES:,} values"
    )
    return joined


def _trimmed(dims: Shape) -> Shape:
    """To CNTK, a vector and a matrix of one column are the same."""
    return _trimmed(dims[:-1]) if dims[-1] == 1 and len(dims) in (2, 4) else dims


def _broadcast(operand: Operand, like: Node) -> Node:
    if isinstance(operand, Parameter):
        dims = _trimmed(operand.dims)
        return operand.shaped((1,) * max(len(like.shape) - len(dims), 1) + dims[::-1])
    return operand if isinstance(operand, Node) else scalar(operand, like)
