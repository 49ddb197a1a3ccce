"""PTX's types, registers and literals as C expressions. Every register is 64 raw bits."""

import itertools
import re

TYPE = re.compile(r"[usbf](8|16|32|64)|pred")
_SPECIAL = {
    "_": "sink",
    "WARP_SZ": "32",
    "%laneid": "(thread&31)",
    "%lanemask_lt": "((1u<<(thread&31))-1)",
}
for _index, _axis in enumerate("xyz"):
    _SPECIAL[f"%tid.{_axis}"] = _axis
    _SPECIAL[f"%ntid.{_axis}"] = f"launch.block[{_index}]"
    _SPECIAL[f"%ctaid.{_axis}"] = f"block_index[{_index}]"
    _SPECIAL[f"%nctaid.{_axis}"] = f"launch.grid[{_index}]"


def bytes_of(kind):
    return 1 if kind == "pred" else int(kind[1:]) // 8


def c_type(kind):
    return "u8" if kind == "pred" else kind.replace("b", "u")


def split(text):
    """At the commas that are outside all brackets."""
    parts = re.findall(r"(?:\{[^}]*\}|\([^)]*\)|[^,{(])+", text)
    return [part.strip() for part in parts if part.strip()]


class Names:
    """Nested scopes, which map a PTX name to its C expression and its width in bytes."""

    def __init__(self):
        self.scopes, self.declarations, self._numbers = [{}], [], itertools.count()

    def fresh(self):
        return f"v{next(self._numbers)}"

    def declare_register(self, name, width, scope):
        scope[name] = self.fresh(), width
        self.declarations.append(f"u64 {scope[name][0]}=0xdeadbeefdeadbe01;")

    def find(self, name):
        family = name.rstrip("0123456789") + "<"
        for scope in reversed(self.scopes):
            if name not in scope and family in scope:
                self.declare_register(name, scope[family], scope)
            if name in scope:
                return scope[name]
        raise KeyError(name)

    def raw(self, operand):
        if operand in _SPECIAL:
            return _SPECIAL[operand]
        if re.fullmatch(r"0[fFdD][0-9A-Fa-f]+", operand):
            return f"0x{operand[2:]}ULL"
        if re.fullmatch(r"-?(\d+|0[xX][0-9A-Fa-f]+)U?", operand):
            return f"((u64){operand.rstrip('U')}ULL)"
        if operand.startswith("!"):
            return f"(!({self.raw(operand[1:])}&1))"
        return self.find(operand)[0]

    def read(self, operand, kind):
        raw = self.raw(operand)
        if kind == "pred":
            return f"({raw}&1)"
        return f"as_{kind}({raw})" if kind[0] == "f" else f"(({c_type(kind)}){raw})"

    def write(self, operand, kind, value):
        if kind == "pred":
            return f"{self.raw(operand)}=({value})&1;"
        convert = f"of_{kind}" if kind[0] == "f" else f"({c_type(kind)})"
        return f"{self.raw(operand)}={convert}({value});"
