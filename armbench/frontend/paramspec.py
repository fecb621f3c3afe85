"""ParamSpec, with MyCaffe's text and binary forms."""

from __future__ import annotations

import io
import math
import re
import struct
from typing import Any, BinaryIO

from armbench.frontend.arguments import checked
from armbench.graph import weights
from armbench.graph.weights import DimCheckMode, Param
from armbench.support.errors import UsageError

_FIELDS = struct.Struct("<idd")
_TOKEN = re.compile(r"""\#.*|(\w+)\s*:\s*("[^"\n]*"|'[^'\n]*'|(?:[^\s{}#,;"']|,\d)*)|\w+\s*\{|([^\s{},;])""")


class ParamSpec:
    """Weights with one non-empty `name` are one weight. The multipliers scale its learning rate and its decay.

    The positional forms are (name) and (lr_mult, decay_mult, name).
    """

    DimCheckMode = DimCheckMode

    def __init__(
        self,
        *positional: Any,
        name: str = "",
        share_mode: weights.DimCheckMode = DimCheckMode.STRICT,
        lr_mult: float | None = None,
        decay_mult: float | None = None,
    ) -> None:
        if len(positional) == 1 and isinstance(positional[0], str):
            name = positional[0]
        elif len(positional) in (2, 3) and not isinstance(positional[0], str):
            lr_mult, decay_mult = positional[:2]
            name = positional[2] if len(positional) == 3 else name
        elif positional:
            raise UsageError("ParamSpec takes (name), (lr_mult, decay_mult, name) or keywords")
        self._param = checked(Param, name=name or "", share_mode=share_mode, lr_mult=lr_mult, decay_mult=decay_mult)

    @property
    def name(self) -> str:
        return self._param.name

    @property
    def share_mode(self) -> weights.DimCheckMode:
        return self._param.share_mode

    @property
    def lr_mult(self) -> float:
        return 1.0 if self._param.lr_mult is None else self._param.lr_mult

    @property
    def decay_mult(self) -> float:
        return 1.0 if self._param.decay_mult is None else self._param.decay_mult

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ParamSpec) and self.to_bytes() == other.to_bytes()

    def __hash__(self) -> int:
        return hash(self.to_bytes())

    def __repr__(self) -> str:
        return repr(self._param).replace("Param", "ParamSpec", 1)

    def to_text(self, block: str = "param") -> str:
        if re.search('["\n]', self.name):
            raise UsageError(f"the text form has no escapes, so it cannot hold the name {self.name!r}")
        lines = [f'name: "{self.name}"'] if self.name else []
        lines += [f"share_mode: {self.share_mode.name}"] if self.share_mode != DimCheckMode.STRICT else []
        lines += [f"lr_mult: {self.lr_mult:.15G}"]
        lines += [f"decay_mult: {self.decay_mult:.15G}"] if self.decay_mult != 1 else []
        return f"{block} \n{{\n" + "".join(f"   {line}\n" for line in lines) + "}\n"

    @classmethod
    def from_text(cls, text: str) -> ParamSpec:
        """The first of a repeated key wins, and unknown keys are ignored."""
        values: dict[str, str] = {}
        for key, value, stray in _TOKEN.findall(text.removeprefix("\ufeff")):
            if stray:
                raise UsageError(f"cannot read the ParamSpec {text.strip()[:80]!r}: expected 'key: value' lines")
            values.setdefault(key.lower(), value[1:-1] if value[:1] in "\"'" else value)
        mode = values.get("share_mode", "STRICT")
        if mode not in DimCheckMode.__members__:
            raise UsageError(f"a ParamSpec's share_mode is STRICT or PERMISSIVE, not '{mode}'")
        lr_mult, decay_mult = (
            _number(key, values[key]) if key in values else None for key in ("lr_mult", "decay_mult")
        )
        return cls(name=values.get("name", ""), share_mode=DimCheckMode[mode], lr_mult=lr_mult, decay_mult=decay_mult)

    def to_bytes(self) -> bytes:
        """As .NET's BinaryWriter lays it out: the name behind a varint length, an int32 and two doubles."""
        name, prefix = self.name.encode(), bytearray()
        length = len(name)
        while length >= 0x80:
            prefix.append(length & 0x7F | 0x80)
            length >>= 7
        return bytes([*prefix, length]) + name + _FIELDS.pack(self.share_mode, self.lr_mult, self.decay_mult)

    @classmethod
    def from_bytes(cls, source: bytes | BinaryIO) -> ParamSpec:
        """Read one spec, leaving a file just after it."""
        file = io.BytesIO(source) if isinstance(source, bytes | bytearray) else source
        try:
            length = 0
            for shift in range(0, 28, 7):
                (byte,) = file.read(1)
                length |= (byte & 0x7F) << shift
                if byte < 0x80:
                    break
            name = file.read(length).decode()
            mode, lr_mult, decay_mult = _FIELDS.unpack(file.read(_FIELDS.size))
            return cls(name=name, share_mode=DimCheckMode(mode), lr_mult=lr_mult, decay_mult=decay_mult)
        except (ValueError, struct.error):
            raise UsageError("cannot read a binary ParamSpec: it is truncated or damaged") from None


def _number(key: str, text: str) -> float:
    """.NET writes a decimal comma under some locales, and never a thousands separator; people may type either."""
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise UsageError(f"a ParamSpec's {key} of {text} is ambiguous: write it with a decimal point or no comma")
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise UsageError(f"a ParamSpec's {key} must be a number, not '{text}'")
    return number
