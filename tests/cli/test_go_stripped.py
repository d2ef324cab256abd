# SPDX-License-Identifier: GPL-2.0-or-later
"""Go programs whose section headers are gone, as sstrip leaves them."""

import platform

import pytest
from harness import symbols
from harness.runtimes import GO_CHAIN, chain_share, go_build, sample

full = pytest.mark.full


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the sampler needs x86-64")
def test_stacks_are_complete_and_named(tmp_path):
    program = go_build("go", tmp_path / "program", "-ldflags=-s -w")
    symbols.drop_section_headers(program)
    _, profile = sample(program, "spin", 600000, cwd=tmp_path, count=200)
    assert profile.complete_share >= 0.98, profile.cut
    assert profile.where(lambda stack: "+0x" in str(stack)).total <= 4, profile
    assert chain_share(profile.through("main.spin"), "runtime.goexit", *GO_CHAIN) == 1


@pytest.mark.parametrize(
    ("package", "arch", "flags"),
    [
        ("go", "amd64", []),
        pytest.param("go", "amd64", ["-buildmode=pie"], marks=full),
        pytest.param("go", "arm", [], marks=full),
        pytest.param("go", "arm64", ["-buildmode=pie"], marks=full),
        pytest.param(
            "cgo",
            "amd64",
            ["-buildmode=pie", "-ldflags=-extldflags=-fuse-ld=lld"],
            marks=full,
        ),
    ],
)
def test_frames_are_those_of_the_whole_file(tmp_path, package, arch, flags):
    variables = {"GOARCH": arch, "CGO_ENABLED": str(int(package == "cgo"))}
    program = go_build(package, tmp_path / "program", *flags, **variables)
    addresses = [at.start for at in symbols.functions(program) if "main." in at.name]
    expected = symbols.frames(program, addresses, "-n")
    symbols.drop_section_headers(program)
    assert expected and all(place[0].line for place in expected)
    assert symbols.frames(program, addresses, "-n") == expected
