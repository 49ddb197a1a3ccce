"""Each instruction set's 8-bit block: run here, or run under QEMU, or at least compiled."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from llvmlite import binding, ir

from gpuhc.engine.neighbors.panels import with_sums
from gpuhc.kernels.cpu.byte_block import (
    FACTS,
    GROUP,
    HALF,
    INVERSE,
    REACH,
    SCALE,
    VARIANTS,
    emit_block,
    native_variant,
    variant_for,
)
from tests.searches import all_pairs, check, index_of, nearest, points_of

X86, ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
# The target, its features, and what its assembly must hold.
TARGETS = {
    "AVX-512 VNNI": (X86, "+avx512f,+avx512bw,+avx512vl,+avx512vnni", r"vpdpbusd\s+%zmm"),
    "AVX-VNNI": (X86, "+avx2,+fma,+avxvnni", r"\{vex\}\s+vpdpbusd\s+%ymm"),
    "AVX2": (X86, "+avx2,+fma", r"vpmaddubsw\s+%ymm"),
    "Arm dot product": (ARM, "+neon,+dotprod", r"sdot\s+v\d+\.4s"),
}
each_variant = pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: variant.name)


@pytest.mark.parametrize(
    ("processor", "features", "name"),
    [
        ("znver4", "+avx2,-avxvnni,+avx512vnni", "AVX-512 VNNI"),
        ("alderlake", "+avx2,+avxvnni,-avx512vnni", "AVX-VNNI"),
        ("znver3", "+avx2,-avxvnni,-avx512vnni", "AVX2"),
        ("neoverse-n1", "+neon,+dotprod", "Arm dot product"),
        ("apple-m2", "", "Arm dot product"),
        ("cortex-a72", "+neon", None),
        ("sandybridge", "+avx,-avx2", None),
        ("generic", "", None),
    ],
)
def test_a_processor_gets_only_instructions_that_it_has(processor, features, name):
    assert getattr(variant_for(processor, features), "name", None) == name


@pytest.mark.parametrize("variant", [v for v in VARIANTS if not v.narrow], ids=lambda v: v.name)
def test_a_whole_search_runs_in_each_layout(variant):
    """With plain arithmetic in the place of an instruction that this processor lacks."""
    X = np.random.default_rng(0).standard_normal((600, 70))
    with points_of(X, "cpu", side=200) as points:
        points.device.search.byte_variant = variant._replace(imitated=variant != native_variant())
        check(nearest(points, index_of(points, "first"), range(600), 5), all_pairs(X))
        assert points.call.stages == [f"8-bit shortlist ({variant.name})"]


def block_case(variant, depth=37):
    """The arrays that a block takes, and the bounds and masks that it must give."""
    generator = np.random.default_rng(1)
    mine, theirs = (
        generator.integers(-127, 128, (count, 4 * depth), np.int8)
        for count in (variant.rows, variant.panel)
    )
    facts = [np.ones((FACTS, len(rows)), np.float32) for rows in (mine, theirs)]
    for side in facts:
        side[SCALE], side[HALF] = 2.0 ** generator.integers(0, 2, (2, side.shape[1]))
        side[REACH] = generator.integers(-90_000, 30_000, side.shape[1])
        side[GROUP].view(np.int32)[:] = generator.integers(0, 3, side.shape[1])
    a, b = facts[0][:, :, None], facts[1]
    bounds = a[HALF] + b[HALF] - a[SCALE] * b[SCALE] * (mine.astype(int) @ theirs.astype(int).T)
    hits = bounds <= np.maximum(a[REACH], b[REACH]) * (a[INVERSE] + b[INVERSE])
    hits &= a[GROUP].view(np.int32) != b[GROUP].view(np.int32)
    masks = (hits.astype(np.uint64) << np.arange(variant.panel, dtype=np.uint64)).sum(axis=1)
    arrays = mine.view(np.uint8) ^ variant.bias, with_sums(theirs, depth, variant).T, *facts
    return arrays, bounds.astype(np.float32), masks


def program(variant, arrays):
    """One block on constant data. It leaves its bounds in `data4`, and its masks in `data5`."""
    triple, features, _ = TARGETS[variant.name]
    module, word, long = ir.Module(), ir.IntType(32), ir.IntType(64)
    builder = ir.IRBuilder(
        ir.Function(module, ir.FunctionType(ir.VoidType(), []), "block").append_basic_block()
    )
    sizes = 4 * variant.rows * variant.panel, 8 * variant.rows
    contents, pointers = [*(array.tobytes() for array in arrays), *map(bytes, sizes)], []
    for number, content in enumerate(contents):
        kind = ir.ArrayType(ir.IntType(8), len(content))
        data = ir.GlobalVariable(module, kind, f"data{number}")
        data.initializer, data.align = kind(bytearray(content)), 64
        pointers.append(builder.bitcast(data, (long if number == 5 else word).as_pointer()))
    depth = long(arrays[0].shape[1] // 4)
    emit_block(builder, variant, pointers[0], depth, pointers[1], depth, *pointers[2:])
    builder.ret_void()
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    parsed = binding.parse_assembly(str(module))
    parsed.verify()
    machine = binding.Target.from_triple(triple).create_target_machine(
        "", features, codemodel="small"
    )
    return machine, parsed


@each_variant
def test_each_variant_compiles_to_its_instruction(variant):
    machine, module = program(variant, block_case(variant)[0])
    assert re.search(TARGETS[variant.name][2], machine.emit_assembly(module))


def test_arms_machine_code_gives_the_right_block(tmp_path):
    tools = "aarch64-linux-gnu-as", "aarch64-linux-gnu-ld", "qemu-aarch64"
    assembler, linker, emulator = map(shutil.which, tools)
    if not (assembler and linker and emulator):
        pytest.skip("it needs Debian's binutils-aarch64-linux-gnu and qemu-user")
    variant = variant_for("", "+dotprod")
    arrays, bounds, masks = block_case(variant)
    machine, module = program(variant, arrays)
    (tmp_path / "block.o").write_bytes(machine.emit_object(module))
    write = "mov x0, 1; ldr x1, ={}; mov x2, {}; mov x8, 64; svc 0\n".format
    start = f".global _start; _start: bl block\n{write('data4', bounds.nbytes)}"
    start += write("data5", masks.nbytes) + "mov x0, 0; mov x8, 93; svc 0\n"
    subprocess.run([assembler, "-o", "start.o"], input=start.encode(), cwd=tmp_path, check=True)
    subprocess.run([linker, "start.o", "block.o", "-o", "block"], cwd=tmp_path, check=True)
    output = subprocess.check_output([emulator, "-cpu", "neoverse-n1", tmp_path / "block"])
    assert masks.all()
    assert output == bounds.tobytes() + masks.tobytes()
