"""The instructions that turn registers into a register."""

from tests.cuda.emulator.operands import bytes_of, c_type, split

_ORDERED = {"eq": "a==b", "ne": "a<b||a>b", "lt": "a<b", "le": "a<=b", "gt": "a>b", "ge": "a>=b"}
_COMPARISONS = {
    **_ORDERED,
    **{f"{name}u": f"a!=a||b!=b||{test}" for name, test in _ORDERED.items()},
    **{"lo": "a<b", "ls": "a<=b", "hi": "a>b", "hs": "a>=b"},
    **{"nan": "a!=a||b!=b", "num": "a==a&&b==b"},
    **{"finite": "isfinite(a)", "infinite": "isinf(a)", "notanumber": "a!=a", "number": "a==a"},
}
_TO_INTEGER = {"rzi": "trunc", "rni": "rint", "rmi": "floor", "rpi": "ceil"}
_DIRECTED = {"rz": "FE_TOWARDZERO", "rm": "FE_DOWNWARD", "rp": "FE_UPWARD"}


def move(names, modes, kinds, operands):
    kind, (target, source) = kinds[-1], operands
    parts = split((target if target[0] == "{" else source).strip("{}"))
    width = 8 * bytes_of(kind) // len(parts)
    if target[0] == "{":
        writes = (names.write(part, f"b{width}", f"a>>{i * width}") for i, part in enumerate(parts))
        return f"u64 a={names.raw(source)};" + "".join(writes)
    if source[0] == "{":
        reads = (
            f"(u64){names.read(part, f'b{width}')}<<{i * width}" for i, part in enumerate(parts)
        )
        return names.write(target, kind, "|".join(reads))
    return names.write(target, kind, names.read(source, kind))


def convert(names, modes, kinds, operands):
    (to, kind), value = kinds, "a"
    for mode in modes & _TO_INTEGER.keys():
        value = f"{_TO_INTEGER[mode]}(a)"
    if to[0] != "f" and (kind[0] == "f" or "sat" in modes):
        bits = 8 * bytes_of(to)
        low, high = (-(1 << bits - 1), (1 << bits - 1) - 1) if to[0] == "s" else (0, 2**bits - 1)
        value = f"saturate({value},{low}.0,{high}.0,{low % 2**64}ULL,{high}ULL)"
    return _assign(names, modes, operands, [kind], to, f"({c_type(to)}){value}")


def compute(operation, names, modes, kinds, operands):
    kind = kinds[-1]
    bits = 8 * bytes_of(kind)
    to = f"{kind[0]}{2 * bits}" if "wide" in modes else kind
    inputs = {
        "shl": [kind, "u32"],
        "shr": [kind, "u32"],
        "selp": [kind, kind, "pred"],
        "bfe": [kind, "u32", "u32"],
        "bfi": [kind, kind, "u32", "u32"],
        "mad": [kind, kind, to],
    }.get(operation, [kind] * 3)
    if modes & {"NaN", "relu", "and", "or", "xor"} or (operation == "shf" and "clamp" in modes):
        raise NotImplementedError
    if operation in ("setp", "testp"):
        (test,) = modes & _COMPARISONS.keys()
        return _assign(names, modes, operands, inputs, "pred", f"!!({_COMPARISONS[test]})")
    if operation == "dp4a":
        a, b = (f"({one[0]}8)({name}>>8*i)" for name, one in zip("ab", kinds, strict=True))
        value = f"({{u32 sum=c;for(int i=0;i<4;i++)sum+={a}*{b};sum;}})"
    elif "cc" in modes or operation in ("addc", "subc", "madc"):
        wide, carry = f"(unsigned __int128)(u{bits})", "carry" if operation[-1] == "c" else "0"
        total = {
            "add": f"{wide}a+{wide}b+{carry}",
            "sub": f"{wide}a-{wide}b-{carry}",
            "mad": f"{wide}({_product(modes, kind)})+{wide}c+{carry}",
        }[operation[:3]]
        keep = f"carry=sum>>{bits}&1;" * ("cc" in modes)
        value = f"({{unsigned __int128 sum={total};{keep}sum;}})"
    else:
        value = (_real if kind[0] == "f" else _integer)(modes, kind)[operation]
    to = "u32" if operation in ("popc", "clz", "bfind") else to
    return _assign(names, modes, operands, inputs, to, value)


def _assign(names, modes, operands, inputs, to, value):
    """`value` calls the inputs a, b, c and d."""
    directed = [_DIRECTED[mode] for mode in modes & _DIRECTED.keys()]
    pinned = "volatile " * len(directed)  # Or gcc would move the sum past the change of mode.
    code = "".join(
        f"{pinned}{c_type(kind)} {name}={names.read(operand, kind)};"
        for name, operand, kind in zip("abcd", operands[1:], inputs, strict=False)
    )
    if directed:
        code += f"fesetround({directed[0]});volatile {to} out={value};fesetround(FE_TONEAREST);"
        value = "out"
    if "sat" in modes and to[0] == "f":
        value = f"fmin(fmax({value},0),1)"
    return code + names.write(operands[0], to, value)


def _product(modes, kind):
    wide = "__int128" if kind[0] == "s" else "unsigned __int128"
    return f"(({wide})a*b>>{8 * bytes_of(kind)})" if "hi" in modes else "(u64)a*(u64)b"


_EITHER = {"add": "a+b", "sub": "a-b", "neg": "-a", "selp": "c?a:b"}
_EITHER |= {"min": "a<b||b!=b?a:b", "max": "a>b||b!=b?a:b"}


def _real(modes, kind):
    f = "f" * (kind == "f32")
    return _EITHER | {
        "mul": "a*b",
        "div": "a/b",
        "mad": f"fma{f}(a,b,c)",
        "fma": f"fma{f}(a,b,c)",
        "abs": f"fabs{f}(a)",
        "sqrt": f"sqrt{f}(a)",
        "rsqrt": "1/sqrt(a)",
        "rcp": "1/a",
        "ex2": "exp2f(a)",
        "lg2": "log2f(a)",
        "copysign": "copysign(b,a)",
    }


def _integer(modes, kind):
    bits = 8 * bytes_of(kind)
    zeros, pair = f"__builtin_clzll(a)-{64 - bits}", "((u64)b<<32|a)"
    return _EITHER | {
        "mul": _product(modes, kind),
        "mad": f"{_product(modes, kind)}+c",
        "div": "b?a/b:-1",
        "rem": "b?a%b:a",
        "abs": "a<0?-a:a",
        "and": "a&b",
        "or": "a|b",
        "xor": "a^b",
        "not": "~a",
        "shl": f"b>={bits}?0:(u64)a<<b",
        "shr": f"b>={bits}?(a<0?-1:0):a>>b",
        "shf": f"{pair}<<(c&31)>>32" if "l" in modes else f"{pair}>>(c&31)",
        "popc": "__builtin_popcountll(a)",
        "clz": f"a?{zeros}:{bits}",
        "bfind": "!a?-1:" + (zeros if "shiftamt" in modes else "63-__builtin_clzll(a)"),
        "brev": f"({{u64 out=0;for(int i=0;i<{bits};i++)out=out<<1|(a>>i&1);out;}})",
        "bfe": f"c?({c_type(kind)})((u64)a<<({bits}-b-c))>>({bits}-c):0",
        "bfi": "({u64 mask=((1ULL<<d)-1)<<c;(b&~mask)|((u64)a<<c&mask);})",
        "prmt": f"({{u64 out=0;for(int i=0;i<4;i++){{u32 pick=c>>4*i;u8 byte={pair}>>8*(pick&7);"
        "out|=(u64)(u8)(pick&8?(s8)byte>>7:byte)<<8*i;}out;})",
    }
