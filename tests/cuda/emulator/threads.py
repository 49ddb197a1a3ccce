"""The instructions through which threads meet: memory, atomics, barriers and shuffles."""

from tests.cuda.emulator.operands import bytes_of, c_type, split

_ATOMICS = {
    "add": "old+a",
    "min": "a<old?a:old",
    "max": "a>old?a:old",
    "and": "old&a",
    "or": "old|a",
    "xor": "old^a",
    "exch": "a",
    "cas": "old==a?b:old",
    "inc": "old>=a?0:old+1",
    "dec": "old==0||old>a?a:old-1",
}
# The lane to read from, and whether it is within this lane's segment of the warp.
_SHUFFLES = {
    "up": ("lane-b", "from>=last"),
    "down": ("lane+b", "from<=last"),
    "bfly": ("lane^b", "from<=last"),
    "idx": ("lane&segment|b&~segment", "from<=last"),
}


class Threads:
    """Also counts what the runtime needs to know of the kernel."""

    def __init__(self, names):
        self.names, self.accesses, self.barriers, self.meets_warps = names, 0, 0, False

    def _address(self, operand, modes, size, access, offset=0):
        base, _, distance = operand.strip("[] ").partition("+")
        name, width = self.names.find(base.strip())
        address = f"(u64)(u{8 * width})({name}+({distance or 0})+{offset})"
        if "shared" in modes:
            return f"shared_address({address},{size},{access})"
        if modes & {"param", "local", "const"}:
            return address
        self.accesses += 1
        if "global" in modes:
            return f"global_address({address},{size},{self.accesses})"
        return f"generic_address({address},{size},{access},{self.accesses})"

    def _places(self, values, where, modes, kind, access):
        """Each register of a vector, with its place in memory."""
        kind = kind.replace("f", "b")
        size = bytes_of(kind)
        for index, value in enumerate(split(values.strip("{}"))):
            address = self._address(where, modes, size, access, index * size)
            yield self.names.raw(value), f"*({c_type(kind)}*){address}"

    def ld(self, modes, kinds, operands):
        places = list(self._places(*operands, modes, kinds[-1], "READ"))
        loads = "".join(f"u64 a{i}={place};" for i, (_, place) in enumerate(places))
        return loads + "".join(f"{value}=a{i};" for i, (value, _) in enumerate(places))

    def st(self, modes, kinds, operands):
        places = self._places(*operands[::-1], modes, kinds[-1], "WRITE")
        return "".join(f"{place}={value};" for value, place in places)

    def atom(self, modes, kinds, operands):
        (operation,), kind = modes & _ATOMICS.keys(), kinds[-1]
        address, c = self._address(operands[1], modes, bytes_of(kind), "ATOMIC"), c_type(kind)
        given = zip("ab", operands[2:], strict=False)
        inputs = "".join(f",{name}={self.names.read(operand, kind)}" for name, operand in given)
        code = f"{c}*place=({c}*){address},old=*place{inputs};*place={_ATOMICS[operation]};"
        return code + self.names.write(operands[0], kind, "old")

    def red(self, modes, kinds, operands):
        return self.atom(modes, kinds, ["_", *operands])

    def bar(self, modes, kinds, operands):
        if "warp" in modes:
            self.meets_warps = True
            return f"exchange({self.names.raw(operands[0])},0);"
        self.barriers += 1
        if "red" not in modes:
            return f"barrier({self.barriers},0);"
        votes = f"barrier({self.barriers},{self.names.read(operands[-1], 'pred')})"
        test = "==thread_count" if "and" in modes else ">0" if "or" in modes else ""
        return self.names.write(operands[0], kinds[-1], votes + test)

    def shfl(self, modes, kinds, operands):
        self.meets_warps = True
        (mode,), (target, _, flag) = modes & _SHUFFLES.keys(), operands[0].partition("|")
        value, b, c, mask = (self.names.read(operand, "b32") for operand in operands[1:])
        source, inside = _SHUFFLES[mode]
        return (
            f"int lane=thread&31,b={b}&31,segment={c}>>8&31,last=lane&segment|{c}&31&~segment,"
            f"from={source},inside={inside};u64 got=exchange({mask},{value})[inside?from:lane];"
            + self.names.write(target, "b32", "got")
            + self.names.write(flag or "_", "pred", "inside")
        )

    def vote(self, modes, kinds, operands):
        self.meets_warps = True
        (mode,) = modes & {"ballot", "any", "all", "uni"}
        vote, mask = self.names.read(operands[1], "pred"), self.names.raw(operands[2])
        wanted = {"all": "0", "uni": f"!{vote}"}.get(mode, "1")
        test = {"ballot": "", "any": "!!"}.get(mode, "!")
        lanes = f"{test}lanes_that_offer({mask},{vote},{wanted})"
        return self.names.write(operands[0], kinds[-1], lanes)

    def match(self, modes, kinds, operands):
        if "any" not in modes:
            raise NotImplementedError
        self.meets_warps = True
        value, mask = self.names.read(operands[1], kinds[-1]), self.names.raw(operands[2])
        return self.names.write(operands[0], "b32", f"lanes_that_offer({mask},{value},{value})")

    def fence(self, modes, kinds, operands):
        """One thread runs at a time, so every write is seen at once."""
        return ""

    barrier, membar = bar, fence
