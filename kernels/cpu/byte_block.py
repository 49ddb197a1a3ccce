"""One block of 8-bit products, fused with the shortlist's test in registers.

A block is a *band* of a few rows against a *panel* of candidates. A word holds four columns.

    band    (rows, words) row by row, each byte raised by the variant's `bias`
    panel   for each stretch of words: the sums that undo the bias, then (words, candidates)
    facts   (FACTS, rows) and (FACTS, candidates) in float32, a group as its bits
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

SCALE, HALF, INVERSE, REACH, GROUP, FACTS = range(6)

_I8, _I16, _I32, _I64, _F32 = *map(ir.IntType, (8, 16, 32, 64)), ir.FloatType()


class Variant(NamedTuple):
    name: str
    # LLVM's names for the feature that the processor must have, and for its instruction.
    feature: str
    instruction: str
    # 32-bit lanes in a register, and the block's registers down and across.
    lanes: int
    rows: int
    vectors: int
    # x86 multiplies unsigned by signed bytes.
    bias: int = 128
    # Whether sums are kept in two 16-bit halves of a lane, which wrap, until a stretch ends.
    narrow: bool = False
    # Whether plain arithmetic stands in for the instruction, so that any processor can run it.
    imitated: bool = False

    @property
    def panel(self) -> int:
        return self.lanes * self.vectors

    @property
    def stretch(self) -> int:
        """In words. No sum over a stretch overflows its lane."""
        return 48 if self.narrow else 16_384


VARIANTS = (
    Variant("AVX-512 VNNI", "avx512vnni", "llvm.x86.avx512.vpdpbusd.512", 16, 6, 4),
    Variant("AVX-VNNI", "avxvnni", "llvm.x86.avx512.vpdpbusd.256", 8, 6, 2),
    Variant("AVX2", "avx2", "llvm.x86.avx2.pmadd.ub.sw", 8, 6, 2, narrow=True),
    Variant("Arm dot product", "dotprod", "llvm.aarch64.neon.sdot.v4i32.v16i8", 4, 6, 4, bias=0),
)


def variant_for(processor: str, features: str) -> Variant | None:
    # LLVM lists no features on macOS, where every Arm processor has the dot product.
    present = features.split(",") + ["+dotprod"] * (processor.startswith("apple-") and not features)
    return next((variant for variant in VARIANTS if f"+{variant.feature}" in present), None)


@cache
def native_variant() -> Variant | None:
    """For the processor that Numba compiles for, which also names the kernel cache's files."""
    return variant_for(*cpu_target.target_context.codegen().magic_tuple()[1:])


class _Emitter:
    def __init__(self, builder: Any, variant: Variant) -> None:
        self.builder, self.variant, lanes = builder, variant, variant.lanes
        self.words, self.floats = ir.VectorType(_I32, lanes), ir.VectorType(_F32, lanes)
        self.bytes, self.shorts = ir.VectorType(_I8, 4 * lanes), ir.VectorType(_I16, 2 * lanes)
        self.sums = self.shorts if variant.narrow else self.words

    def at(self, pointer: Any, index: Any) -> Any:
        return self.builder.gep(pointer, [_I64(index) if isinstance(index, int) else index])

    def vector_at(self, pointer: Any, index: Any, kind: Any) -> Any:
        return self.builder.bitcast(self.at(pointer, index), kind.as_pointer())

    def load(self, pointer: Any, index: Any, kind: Any) -> Any:
        return self.builder.load(self.vector_at(pointer, index, kind), align=4, typ=kind)

    def pick(self, vector: Any, lanes: Sequence[int]) -> Any:
        order = ir.Constant(ir.VectorType(_I32, len(lanes)), list(lanes))
        return self.builder.shuffle_vector(vector, vector, order)

    def splat(self, pointer: Any, index: Any, kind: Any) -> Any:
        value = self.load(pointer, index, kind.element)
        return self.pick(self.builder.insert_element(kind(None), value, _I32(0)), [0] * kind.count)

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, arguments)

    def add_products(self, sums: Any, left: Any, right: Any) -> Any:
        b, variant = self.builder, self.variant
        if variant.imitated or variant.narrow or not variant.bias:
            left, right = b.bitcast(left, self.bytes), b.bitcast(right, self.bytes)
        if variant.imitated:
            return b.add(sums, self._imitate(left, right))
        if variant.narrow:
            return b.add(sums, self.call(variant.instruction, self.shorts, left, right))
        return self.call(variant.instruction, self.words, sums, left, right)

    def _imitate(self, left: Any, right: Any) -> Any:
        b, wide = self.builder, ir.VectorType(_I32, self.bytes.count)
        products = b.mul((b.zext if self.variant.bias else b.sext)(left, wide), b.sext(right, wide))
        step = wide.count // self.sums.count
        total = self.pick(products, range(0, wide.count, step))
        for first in range(1, step):
            total = b.add(total, self.pick(products, range(first, wide.count, step)))
        return b.trunc(total, self.sums) if self.variant.narrow else total

    def widen(self, sums: Any) -> Any:
        if self.variant.narrow:
            ones = ir.Constant(self.shorts, [1] * self.shorts.count)
            sums = self.call("llvm.x86.avx2.pmadd.wd", self.words, sums, ones)
        return self.builder.sitofp(sums, self.floats)

    def stretch(self, band: Any, stride: Any, panel: Any, words: Any) -> list[Any]:
        """The products over one stretch, as vectors of floats, row by row."""
        b, variant = self.builder, self.variant
        across = range(0, variant.panel, variant.lanes)
        starts = [self.load(panel, first, self.sums) for first in across]
        sums = [[cgutils.alloca_once_value(b, s) for s in starts] for _ in range(variant.rows)]
        with cgutils.for_range(b, words) as loop:
            there = self.at(panel, b.mul(b.add(loop.index, _I64(1)), _I64(variant.panel)))
            theirs = [self.load(there, first, self.words) for first in across]
            for row, cells in enumerate(sums):
                mine = self.splat(band, b.add(b.mul(stride, _I64(row)), loop.index), self.words)
                for cell, other in zip(cells, theirs, strict=True):
                    b.store(self.add_products(b.load(cell), mine, other), cell)
        return [self.widen(b.load(cell)) for cells in sums for cell in cells]

    def products(self, band: Any, stride: Any, panel: Any, words: Any, spill: Any) -> list[Any]:
        b, variant, length = self.builder, self.variant, _I64(self.variant.stretch)
        earlier = b.udiv(b.sub(words, _I64(1)), length)

        def stretch(number: Any, count: Any) -> list[Any]:
            start = b.mul(number, _I64((variant.stretch + 1) * variant.panel))
            parts = self.stretch(
                self.at(band, b.mul(number, length)), stride, self.at(panel, start), count
            )
            cells = [cgutils.alloca_once_value(b, part) for part in parts]
            with b.if_then(b.icmp_unsigned("!=", number, _I64(0))):
                for index, (cell, part) in enumerate(zip(cells, parts, strict=True)):
                    before = self.load(spill, index * variant.lanes, self.floats)
                    b.store(b.fadd(part, before), cell)
            return [b.load(cell) for cell in cells]

        with cgutils.for_range(b, earlier) as loop:
            self.store_all(stretch(loop.index, length), spill)
        return stretch(earlier, b.sub(words, b.mul(earlier, length)))

    def store_all(self, vectors: list[Any], out: Any) -> None:
        for index, vector in enumerate(vectors):
            self.builder.store(
                vector, self.vector_at(out, index * vector.type.count, vector.type), 4
            )


def emit_block(builder: Any, variant: Variant, *arguments: Any) -> Any:
    """The body of `make_flag_block`'s function, on pointers."""
    band, stride, panel, words, row_facts, column_facts, bounds, masks = arguments
    b, emit, fused = builder, _Emitter(builder, variant), ("contract",)
    products = iter(emit.products(band, stride, panel, words, bounds))
    lows, hits = [], []
    for row in range(variant.rows):
        mine = [emit.splat(row_facts, f * variant.rows + row, emit.floats) for f in range(GROUP)]
        for first in range(0, variant.panel, variant.lanes):
            theirs = [
                emit.load(column_facts, f * variant.panel + first, emit.floats)
                for f in range(GROUP)
            ]
            product = b.fmul(b.fmul(next(products), theirs[SCALE]), mine[SCALE], flags=fused)
            low = b.fsub(b.fadd(mine[HALF], theirs[HALF]), product, flags=fused)
            farther = b.fcmp_ordered(">", mine[REACH], theirs[REACH])
            reach = b.select(farther, mine[REACH], theirs[REACH])
            limit = b.fmul(reach, b.fadd(mine[INVERSE], theirs[INVERSE]))
            lows.append(low)
            hits.append(b.fcmp_ordered("<=", low, limit))
    anything, bits = hits[0], ir.IntType(variant.lanes)
    for hit in hits[1:]:
        anything = b.or_(anything, hit)
    found = b.icmp_unsigned("!=", b.bitcast(anything, bits), bits(0))
    with b.if_then(found, likely=False):
        emit.store_all(lows, bounds)
        for row in range(variant.rows):
            group, mask = emit.splat(row_facts, GROUP * variant.rows + row, emit.words), _I64(0)
            for vector, first in enumerate(range(0, variant.panel, variant.lanes)):
                groups = emit.load(column_facts, GROUP * variant.panel + first, emit.words)
                hit = b.and_(
                    hits[row * variant.vectors + vector], b.icmp_signed("!=", group, groups)
                )
                mask = b.or_(mask, b.shl(b.zext(b.bitcast(hit, bits), _I64), _I64(first)))
            b.store(mask, emit.at(masks, row))
    return found


@cache
def make_flag_block(variant: Variant) -> Any:
    def flag_block(
        _: Any,
        band: Any,
        panel: Any,
        words: Any,
        row_facts: Any,
        column_facts: Any,
        bounds: Any,
        masks: Any,
    ) -> Any:
        """Whether any pair is within either side's reach.

        If so, `bounds` (rows, candidates) gets the left side of each pair's test, and `masks`
        (rows,) a bit for each such pair whose groups differ.
        """

        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def array(place: int) -> Any:
                return context.make_array(signature.args[place])(context, builder, values[place])

            stride = builder.lshr(builder.extract_value(array(0).shape, 1), _I64(2))
            words = builder.bitcast(array(0).data, _I32.as_pointer())
            rest = [array(place).data for place in range(3, 7)]
            return emit_block(builder, variant, words, stride, array(1).data, values[2], *rest)

        return numba.boolean(
            band, panel, numba.int64, row_facts, column_facts, bounds, masks
        ), build

    return intrinsic(flag_block)
