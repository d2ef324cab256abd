# SPDX-License-Identifier: GPL-2.0-or-later
"""Rules derived from machine code agree with compilers and with real runs."""

import itertools
import random
from pathlib import Path

import pytest
from harness import derived, derived_corpus
from harness.derived_corpus import bare_shapes, without_tables
from harness.oracles import output_of, single_step, tool

PROBES = "-fstack-clash-protection"
BUILDS = [
    ("x86_64", "gcc", "-O2", PROBES),
    ("x86_64", "clang", "-Os"),
    ("arm64", "gcc", "-O2", PROBES, "-mbranch-protection=standard"),
    ("armhf", "gcc", "-O2", "-mthumb"),
    ("armhf", "clang", "-Os", "-marm"),
    ("armel", "gcc", "-Os", "-mthumb"),
    ("i386", "gcc", "-O2"),
    ("i386", "gcc", "-Os", "-fomit-frame-pointer", "-mpreferred-stack-boundary=2"),
    ("mips", "gcc", "-Os", "-mips16"),
    ("mipsel", "gcc", "-O2"),
    ("riscv64", "gcc", "-O2"),
    ("riscv64", "gcc", "-Os", "-msave-restore"),
]
MORE_BUILDS = [
    *(
        (arch, compiler, level)
        for arch in ("x86_64", "i386", "arm64", "armhf")
        for compiler in ("gcc", "clang")
        for level in ("-O0", "-O1", "-O3", "-Os")
    ),
    ("x86_64", "clang", "-O2", PROBES),
    ("x86_64", "gcc", "-O2", "-fcf-protection", "-fno-omit-frame-pointer"),
    ("armhf", "gcc", "-O2", "-marm", PROBES),
    ("armhf", "gcc", "-O2", "-marm", "-mapcs-frame", "-fno-omit-frame-pointer"),
    ("armhf", "clang", "-O2", "-mthumb"),
    ("armel", "gcc", "-O2", "-marm"),
    ("armel", "gcc", "-O2", "-mthumb"),
    ("armel", "gcc", "-Os", "-marm", "-march=armv4t", "-mapcs-frame"),
    ("i386", "gcc", "-O2", "-maccumulate-outgoing-args", PROBES),
    *(
        (arch, compiler, level)
        for arch in ("mips", "riscv64")
        for compiler in ("gcc", "clang")
        for level in ("-O0", "-O1", "-O3", "-Os")
    ),
    *(("mipsel", "gcc", level, "-mips16") for level in ("-O0", "-O2")),
    ("mips", "gcc", "-O2", "-march=mips2", "-mbranch-likely"),
    ("riscv64", "gcc", "-O2", "-march=rv64gc_zba_zbb_zbs", "-fno-omit-frame-pointer"),
]
LIBRARIES = {
    "x86_64": Path("/usr/lib/x86_64-linux-gnu"),
    "i386": Path("/usr/i686-linux-gnu/lib"),
    "arm64": Path("/usr/aarch64-linux-gnu/lib"),
}
ORIGINS = ["none", "eh_frame", "debug_frame", "exidx", "go", "stub", "derived"]


def assert_meets_targets(score):
    assert score.coverage >= 0.97, score.missing_in.most_common(5)
    assert score.error_rate <= 0.001, score.errors[:5]


@pytest.mark.parametrize(
    "build",
    [*BUILDS, *(pytest.param(build, marks=pytest.mark.full) for build in MORE_BUILDS)],
    ids=" ".join,
)
def test_every_instruction_of_every_frame_shape_has_its_true_stack(build, tmp_path):
    program = without_tables(bare_shapes(*build), build[0], tmp_path / "bare")
    result = single_step(50_000, program, arch=build[0])
    assert result.steps >= 1500
    assert result.wrong == 0, result.places
    assert result.whole >= 0.99 * result.steps, result.places


@pytest.mark.parametrize("arch", LIBRARIES)
@pytest.mark.parametrize("name", ["libgomp.so.1", "libresolv.so.2"])
def test_rules_equal_the_compilers_with_no_section_headers(arch, name, tmp_path):
    library = (LIBRARIES[arch] / name).resolve()
    score = derived.score(library, arch, without_tables(library, arch, tmp_path / name))
    assert score.instructions >= 5000
    assert_meets_targets(score)
    assert score.functions_found >= 0.9 * score.functions


@pytest.mark.full
@pytest.mark.parametrize("arch", [*LIBRARIES, "riscv64"])
def test_rules_of_debians_programs_equal_the_compilers(arch):
    files = derived_corpus.debian_binaries(arch)
    # riscv64's corpus has programs but no libraries.
    assert len(files) >= (60 if arch == "riscv64" else 100)
    assert_meets_targets(derived.debian_score(arch))


@pytest.mark.full
@pytest.mark.parametrize("build", derived_corpus.ARM_BUILDS, ids=" ".join)
def test_rules_on_arm_equal_debug_frame(build):
    assert_meets_targets(derived.arm_score(*build))


@pytest.mark.full
@pytest.mark.parametrize("build", derived_corpus.MIPS_BUILDS, ids=" ".join)
def test_rules_on_mips_equal_the_compilers(build):
    assert_meets_targets(derived.stb_score(*build))


@pytest.mark.full
@pytest.mark.parametrize("build", derived_corpus.SMALL_BUILDS, ids=" ".join)
def test_rules_of_small_i386_and_armv5_code_equal_the_compilers(build):
    assert_meets_targets(derived.stb_score(*build))


@pytest.mark.full
@pytest.mark.parametrize("name", ["bin/busybox", "usr/lib/liblua.so.5.1.5"])
def test_rules_of_a_routers_programs_equal_debug_frame(name):
    score = derived.router_score(name)
    assert score.coverage >= 0.995, score.missing_in.most_common(5)
    assert not score.wrong, score.errors[:5]
    assert score.functions_found >= 0.99 * score.functions


def bytes_by_origin(path):
    counts = map(int, output_of(tool("derive_dump"), "-c", path))
    return dict(zip(ORIGINS, counts, strict=False))


def test_totals_tell_derived_rules_from_the_compilers(tmp_path):
    library = (LIBRARIES["x86_64"] / "libgomp.so.1").resolve()
    whole = bytes_by_origin(library)
    bare = bytes_by_origin(without_tables(library, "x86_64", tmp_path / "bare"))
    assert whole["derived"] < 1000 < whole["eh_frame"]
    assert bare["eh_frame"] == 0
    assert bare["derived"] + bare["stub"] == pytest.approx(whole["eh_frame"], rel=0.05)


def chunks_of(path):
    lines = output_of(tool("derive_dump"), "-k", path)
    chunks = [tuple(map(int, line.split())) for line in lines]
    assert all(one[1] == other[0] for one, other in itertools.pairwise(chunks))
    return chunks


def test_rules_are_derived_only_close_to_where_they_are_needed(tmp_path):
    library = (LIBRARIES["x86_64"] / "libgomp.so.1").resolve()
    derived_bytes = sum(end - start for start, end, used in chunks_of(library) if used)
    assert 0 < derived_bytes < 1000
    bare = chunks_of(without_tables(library, "x86_64", tmp_path / "bare"))
    assert max(end - start for start, end, used in bare if used) == 32 * 1024


def rules_of(arch, text, tmp_path):
    """The CFA at each label that starts with `at_`, or None where there is no rule."""
    source, program = tmp_path / "code.s", tmp_path / "code"
    source.write_text(text.replace(" | ", "\n") + "\n")
    compiler = derived_corpus.compiler_command(arch, "gcc")
    derived.output(*compiler, "-shared", "-nostdlib", source, "-o", program)
    spans = [line.split() for line in output_of(tool("derive_dump"), program)]
    rules = {}
    for address, *_, name in map(str.split, output_of("nm", program)):
        if name.startswith("at_"):
            at = int(address, 16) & ~(arch in ("armhf", "armel", "mips", "mipsel"))
            found = (s[3] for s in spans if int(s[0], 16) <= at < int(s[1], 16))
            rules[name[3:]] = next(found, "").split(",")[0] or None
    return rules


def test_paths_that_disagree_get_no_rule(tmp_path):
    code = """
        call f | ret
    f:  test %edi, %edi | jz 2f | push %rbx
    at_before: test %esi, %esi | jz 1f | push %rbx
    1:
    at_after: ud2
    2:  ret"""
    assert rules_of("x86_64", code, tmp_path) == {"before": "7+16", "after": None}


def test_a_call_that_never_returns_does_not_spoil_what_follows(tmp_path):
    code = """
        push %rbx | test %edi, %edi | jz 1f | pop %rbx | ret
    1:  at_call: call unknown@PLT
    at_next_function: push %rbp
    at_its_body: call other@PLT | pop %rbp | ret"""
    expected = {"call": "7+16", "next_function": "7+8", "its_body": "7+16"}
    assert rules_of("x86_64", code, tmp_path) == expected


def test_a_stack_pointer_that_is_lost_gets_no_rule(tmp_path):
    code = """
        call f | ret
    f:  at_before: mov (%rdi), %rsp
    at_after: call *%rsi | ud2"""
    assert rules_of("x86_64", code, tmp_path) == {"before": "7+8", "after": None}


def test_new_instructions_are_stepped_over(tmp_path):
    x86 = """
        push %rbx | vpternlogd $1, 64(%rax,%rbx), %zmm1, %zmm2 | kmovq %k1, %rbx
        vgf2p8affineqb $3, %ymm1, %ymm2, %ymm3 | rdsspq %rax
    at_end: pop %rbx | ret"""
    assert rules_of("x86_64", x86, tmp_path) == {"end": "7+16"}
    arm64 = """.arch armv8.5-a+sve
        paciasp | stp x29, x30, [sp, -32]! | casal x0, x1, [x2] | ptrue p0.b
        blraa x3, x4
    at_end: ldp x29, x30, [sp], 32 | retaa"""
    assert rules_of("arm64", arm64, tmp_path) == {"end": "31+32"}


def test_a_conditional_epilogue_leaves_the_frame_for_the_other_path(tmp_path):
    code = """.syntax unified | .thumb
        push {r4, lr} | sub sp, #8 | cmp r0, #0 | itt eq | addeq sp, #8
    at_either: popeq {r4, pc}
    at_rest: add sp, #8 | pop {r4, pc}"""
    assert rules_of("armhf", code, tmp_path) == {"either": None, "rest": "13+16"}


def test_a_switch_through_the_link_register_is_no_return(tmp_path):
    code = """.syntax unified | .thumb
        push {r4, lr} | adr lr, 1f | ldr r4, [lr, r0, lsl #2] | add lr, r4 | bx lr
        .align 2
    1:  .word at_case + 1 - 1b
    at_case: pop {r4, pc}"""
    assert rules_of("armhf", code, tmp_path) == {"case": "13+8"}


@pytest.mark.parametrize("base", ["r4", "ip"])
def test_a_switchs_table_of_addresses_is_not_read_as_code(base, tmp_path):
    code = f""".syntax unified | .thumb
        push {{r4, lr}} | cmp r0, #1 | bhi 1f
        adr {base}, at_table | ldr pc, [{base}, r0, lsl #2]
        .align 2
    at_table: .word at_case + 1, 1f + 1
    at_case: movs r0, #1
    1:  pop {{r4, pc}}"""
    assert rules_of("armhf", code, tmp_path) == {"table": None, "case": "13+8"}


def test_a_bl_to_a_distant_label_is_a_jump_in_thumb_1(tmp_path):
    code = """.syntax unified | .thumb
        push {r4, lr} | sub sp, #16 | cmp r0, #0 | beq 1f | bl at_far
    1:  .rept 1500 | adds r0, #1 | .endr | add sp, #16 | pop {r4, pc}
    at_far: blx r1
    at_after: add sp, #16 | pop {r4, pc}"""
    assert rules_of("armel", code, tmp_path) == {"far": "13+24", "after": "13+24"}


def test_thumb_1_saves_high_registers_through_low_ones(tmp_path):
    code = """.syntax unified | .thumb
        push {r4, r7, lr} | mov lr, r9 | mov r7, r8 | push {r7, lr}
        mov r8, r0 | mov r9, r1 | blx r2
    at_body: pop {r2, r3} | mov r9, r3 | mov r8, r2 | pop {r4, r7, pc}"""
    assert rules_of("armel", code, tmp_path) == {"body": "13+20"}


def test_a_jump_into_an_unrolled_loop_keeps_the_frame(tmp_path):
    code = """.arm
        push {r4, lr} | tst r2, #12 | addne pc, pc, r2 | b 1f | nop
    at_loop: ldr r3, [r1, #-4]! | ldr r4, [r1, #-4]! | add pc, pc, r2 | nop | nop
    at_stores: str r3, [r0, #-4]! | str r4, [r0, #-4]!
    1:  pop {r4, pc}"""
    assert rules_of("armel", code, tmp_path) == {"loop": "13+8", "stores": "13+8"}


def test_a_call_of_a_kernel_helper_returns(tmp_path):
    code = """.arm
        push {r4, lr} | mvn r3, #0xf000 | mov lr, pc | sub pc, r3, #63
    at_after: pop {r4, lr}
    at_return: bx lr"""
    assert rules_of("armel", code, tmp_path) == {"after": "13+8", "return": "13+0"}


@pytest.mark.parametrize("zeros", [8, 9])
def test_a_function_is_found_after_the_linkers_fill(zeros, tmp_path):
    code = f"""
        ret | .zero {zeros} | lea 4(%esp), %ecx | push %ebx
    at_body: pop %ebx | ret"""
    assert rules_of("i386", code, tmp_path) == {"body": "4+8"}


def test_alignment_shows_which_callee_returns_a_structure(tmp_path):
    call = "sub $12, %esp | push %eax | call *%ebx"
    code = f"""
        .rept 8 | push %ebx | sub $8, %esp | mov %eax, %ebx | {call}
        add $24, %esp | pop %ebx | ret | .endr
        push %ebx | sub $8, %esp | mov %eax, %ebx | {call}
    at_plain: add $16, %esp | {call}
    at_structure: add $12, %esp | {call}
    at_last: add $24, %esp | pop %ebx | ret"""
    expected = {"plain": "4+32", "structure": "4+28", "last": "4+32"}
    assert rules_of("i386", code, tmp_path) == expected


def test_arguments_that_nothing_pops_show_a_call_that_never_returns(tmp_path):
    fail = "push $1 | push $2 | push $3 | push $4 | call *%ebx"
    code = f"""
        call f | ret
    f:  push %ebx | sub $8, %esp | mov %eax, %ebx | test %edx, %edx | jz 1f
        add $8, %esp | pop %ebx | ret
    1:  {fail}
    at_next: test %ecx, %ecx | jz 2f | {fail} | ud2
    2:  {fail} | ud2"""
    assert rules_of("i386", code, tmp_path)["next"] in (None, "4+16")


def test_a_thread_local_variable_is_looked_up_with_any_alignment(tmp_path):
    call = "sub $12, %esp | push %eax | call *%esi | add $16, %esp"
    code = f"""
        .rept 8 | push %ebx | sub $8, %esp | {call} | add $8, %esp | pop %ebx | ret
        .endr
        push %ebx | sub $8, %esp | {call} | sub $8, %esp | push %eax
        lea variable@tlsgd(,%ebx,1), %eax | call ___tls_get_addr@PLT
    at_after: push %eax | call *%esi | add $24, %esp | pop %ebx | ret"""
    assert rules_of("i386", code, tmp_path) == {"after": "4+28"}


def test_no_rule_is_given_while_it_is_unclear_which_callee_pops(tmp_path):
    code = """
        call f | ret
    f:  push %ebx | mov %eax, %ebx | push %eax
    at_first: call *%ebx
    at_between: push %eax | call *%ebx | add $4, %esp | pop %ebx | ret"""
    assert rules_of("i386", code, tmp_path) == {"first": "4+12", "between": None}


def test_a_delay_slot_runs_on_both_paths_unless_the_branch_is_likely(tmp_path):
    code = """.set noreorder | .set mips2
        beqz $4, at_taken | addiu $sp, $sp, -8
    at_not_taken: beqzl $5, at_likely_taken | addiu $sp, $sp, -8
    at_likely_not_taken: jr $31 | addiu $sp, $sp, 8
    at_taken: jr $31 | addiu $sp, $sp, 8
    at_likely_taken: jr $31 | addiu $sp, $sp, 16"""
    assert rules_of("mips", code, tmp_path) == {
        "taken": "29+8",
        "not_taken": "29+8",
        "likely_taken": "29+16",
        "likely_not_taken": "29+8",
    }


@pytest.mark.parametrize("arch", ["mips", "mipsel"])
def test_mips16_is_told_from_mips32_and_from_its_constants(arch, tmp_path):
    code = """.set noreorder | .set mips16
        save 32, $31 | lw $2, 1f | jalrc $2
    at_mips16: restore 32, $31 | jrc $31
        .align 2
    1:  .word 0x64c464c4
        .set nomips16 | addiu $sp, $sp, -40 | sw $31, 36($sp) | jalr $25 | nop
    at_mips32: lw $31, 36($sp) | jr $31 | addiu $sp, $sp, 40
        .set mips16 | save 8, $16
    at_leaf: restore 8, $16 | jrc $31"""
    expected = {"mips16": "29+32", "mips32": "29+40", "leaf": "29+8"}
    assert rules_of(arch, code, tmp_path) == expected


@pytest.mark.parametrize(
    "arch", ["x86_64", "i386", "arm64", "armhf", "mips", "riscv64"]
)
def test_noise_is_surveyed_in_bounded_memory(arch, tmp_path):
    noise = tmp_path / "noise"
    noise.write_bytes(random.Random(1).randbytes(100_000))
    rules_of(arch, f'.incbin "{noise}"', tmp_path)
    size, _, peak_kib = derived.cost(tmp_path / "code", 1 << 20)
    assert size >= 100_000
    assert peak_kib < 16 * 1024
