"""Translate a module of PTX into C, statement by statement."""

import re

from tests.cuda.emulator import arithmetic
from tests.cuda.emulator.operands import TYPE, Names, bytes_of, split
from tests.cuda.emulator.threads import Threads

_TOP_LEVEL = re.compile(r"\s*((?:=\s*\{[^}]*\}|[^;{])+)([;{])")
_BRACE = re.compile("[{}]")
_FUNCTION = re.compile(r"\.(entry|func)\s*(?:\(([^)]*)\))?\s*([\w$]+)\s*(?:\(([^)]*)\))?")
_STATEMENT = re.compile(r"\s*(?:([{}])|([\w$]+):|([^;]+);)")
_CALL = re.compile(r"(?:\(([^)]*)\)\s*,)?\s*([\w$]+)\s*,?\s*(?:\(([^)]*)\))?")
_VARIABLE = re.compile(
    r"(?:\.(?:visible|common|weak|extern)\s+)*\.(?P<space>\w+)\s+(?:\.align\s+(?P<align>\d+)\s+)?"
    r"\.(?P<kind>\w+)\s+(?:\.ptr\s+(?:\.global\s+)?(?:\.align\s+\d+\s+)?)?"
    r"(?P<name>[\w$]+)(?:\[(?P<length>\d*)\])?(?:\s*=\s*(?P<values>.*))?",
    re.DOTALL,
)
_FREE_IN_FLOAT64 = {"ld", "st", "mov", "selp", "abs", "neg", "copysign"}
# A division or a root is a sequence of about this many instructions.
_DIVISION = 9


class Translator:
    def __init__(self, ptx):
        self.names, self.lines, self.shared_bytes = Names(), [], 0
        self.threads = Threads(self.names)
        ptx = re.sub(r"//.*|(?m:^\s*\.(version|target|address_size|file|loc)\b.*)", "", ptx)
        self._has_tables, at = "cudart" in ptx, 0
        while found := _TOP_LEVEL.match(ptx, at):
            head, at = found[1].strip(), found.end()
            if found[2] == "{":
                start, depth = at, 1
                while depth:
                    brace = _BRACE.search(ptx, at)
                    depth, at = depth + (1 if brace[0] == "{" else -1), brace.end()
                self._function(head, ptx[start : at - 1])
            elif ".func" in head:
                self.lines.append(f"static void F{_FUNCTION.search(head)[3]}();")
            else:
                self._variable(head, self.lines)

    def source(self, runtime):
        facts = {
            "SHARED_BYTES": self.shared_bytes,
            "ACCESSES": self.threads.accesses,
            "TABLES": int(self._has_tables),
            "SYNCHRONISES": 2 if self.threads.meets_warps else min(self.threads.barriers, 1),
        }
        defined = (f"#define {name} {value}" for name, value in facts.items())
        return "\n".join([*defined, runtime, *self.lines])

    def _variable(self, text, out):
        found, scope = _VARIABLE.fullmatch(text), self.names.scopes[-1]
        length, size = int(found["length"] or 1), bytes_of(found["kind"])
        if found["space"] == "shared":
            self.shared_bytes += -self.shared_bytes % int(found["align"] or size)
            scope[found["name"]] = f"((u64)shared+{self.shared_bytes})", 8
            self.shared_bytes += length * size
            return
        name, static = self.names.fresh(), "static " * (found["space"] in ("global", "const"))
        values = f"={{{found['values'].strip('{}')}}}" if found["values"] else ""
        out.append(f"{static}u{8 * size} {name}[{length}] __attribute__((aligned(16))){values};")
        scope[found["name"]] = f"((u64){name})", 8

    def _function(self, head, body):
        role, results, name, given = _FUNCTION.search(head).groups("")
        parameters = [_VARIABLE.fullmatch(text)["name"] for text in split(f"{results},{given}")]
        place = "((u64)launch.parameters[{}])" if role == "entry" else "p{}"
        names, lines, at = self.names, [], 0
        names.scopes.append({text: (place.format(i), 8) for i, text in enumerate(parameters)})
        while found := _STATEMENT.match(body, at):
            brace, label, statement = found.groups()
            at = found.end()
            if brace:
                names.scopes.append({}) if brace == "{" else names.scopes.pop()
            elif label:
                lines.append(f"L{label}:;")
            else:
                try:
                    lines.append(self._statement(" ".join(statement.split())))
                except (KeyError, ValueError, NotImplementedError) as error:
                    raise NotImplementedError(f"The emulator lacks: {statement}") from error
        signature = f"F{name}({','.join(f'u64 p{i}' for i in range(len(parameters)))})"
        signature = "entry(u32 x,u32 y,u32 z)" if role == "entry" else signature
        self.lines += [f"static void {signature}{{u64 carry=0,sink;", *names.declarations]
        self.lines += [*lines, "}"]
        names.scopes.pop()
        names.declarations.clear()

    def _statement(self, text):
        if text.startswith(".reg"):
            kind, registers = re.match(r"\.reg\s*\.(\w+)\s+(.*)", text).groups()
            for name in split(registers):
                if "<" in name:
                    self.names.scopes[-1][name[: name.index("<") + 1]] = bytes_of(kind)
                else:
                    self.names.declare_register(name, bytes_of(kind), self.names.scopes[-1])
        elif text[0] == "." and not text.startswith(".pragma"):
            self._variable(text, self.names.declarations)
        if text[0] == ".":
            return ""
        guard, words, rest = re.match(r"(?:@(\S+) )?([\w.:]+) ?(.*)", text).groups()
        operation, *modes = words.split(".")
        kinds = [mode for mode in modes if TYPE.fullmatch(mode)]
        code = self._instruction(operation, set(modes), kinds, rest)
        if "f64" in kinds and operation not in _FREE_IN_FLOAT64:
            is_long = operation in ("div", "sqrt") or (operation == "rcp" and "rn" in modes)
            code += f"launch.float64_operations+={_DIVISION if is_long else 1};"
        return f"if({self.names.read(guard, 'pred') if guard else 1}){{{code}}}"

    def _instruction(self, operation, modes, kinds, rest):
        if operation == "bra":
            return f"goto L{rest};"
        if operation in ("ret", "exit", "trap"):
            return "fail(TRAP,0);" * (operation == "trap") + "return;"
        if operation == "call":
            results, name, given = _CALL.match(rest).groups("")
            return f"F{name}({','.join(map(self.names.raw, split(f'{results},{given}')))});"
        if operation in ("mov", "cvta"):
            return arithmetic.move(self.names, modes, kinds, split(rest))
        if operation == "cvt":
            return arithmetic.convert(self.names, modes, kinds, split(rest))
        if hasattr(Threads, operation):
            return getattr(self.threads, operation)(modes, kinds, split(rest))
        return arithmetic.compute(operation, self.names, modes, kinds, split(rest))
