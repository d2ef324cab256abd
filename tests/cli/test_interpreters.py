# SPDX-License-Identifier: GPL-2.0-or-later
"""Ruby, PHP and Perl on the host, stopped by ptrace and read as the module would."""

import platform
import re
import shutil
from pathlib import Path

import pytest
from harness.runtimes import (
    NO_SCRIPT,
    SOURCES,
    installed,
    sample,
    script_frames,
    with_more,
)

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="the sampler reads x86-64 registers"
)
every_ruby = pytest.mark.parametrize("ruby", with_more("ruby", "EHPROF_TEST_RUBIES"))
every_php = pytest.mark.parametrize("php", with_more("php", "EHPROF_TEST_PHPS"))
every_perl = pytest.mark.parametrize("perl", with_more("perl", "EHPROF_TEST_PERLS"))


def assert_agrees_with_backtrace(mapping, script, folder, program, *flags, after=()):
    shutil.copy(SOURCES / script, folder)
    command = installed(program), *flags, script, *after
    profile, folded = sample(*command, cwd=folder, count=120)
    expected = set((folder / "expected").read_text().splitlines())
    seen = []
    for each in profile.samples:
        *callers, leaf = script_frames(each, mapping) or [None]
        if leaf and leaf.name.endswith("spin"):
            assert Path(leaf.file).name == script
            seen += [";".join(f"{f.name}:{f.line}" for f in callers)] * each.values[0]
    print(f"{len(seen)} of {folded.total} samples, {len(set(seen))} stacks")
    assert not set(seen) - expected, "\n".join(sorted(expected))
    assert len(set(seen)) >= len(expected) - 2, expected - set(seen)
    assert len(seen) >= 0.75 * folded.total, folded
    assert folded.share(NO_SCRIPT) <= 0.05, folded
    return folded


@every_ruby
def test_ruby_agrees_with_its_backtrace(ruby, tmp_path):
    assert_agrees_with_backtrace("[ruby]", "shapes.rb", tmp_path, ruby, "--disable=all")


@every_php
@pytest.mark.parametrize("cached", [0, pytest.param(1, marks=pytest.mark.full)])
def test_php_agrees_with_its_backtrace(php, cached, tmp_path):
    flags = f"-dopcache.enable_cli={cached}", "-dopcache.file_update_protection=0"
    profile = assert_agrees_with_backtrace("[php]", "shapes.php", tmp_path, php, *flags)
    for stack in profile.through("array_map").through("spin"):
        after = stack.frames[stack.frames.index("array_map") :]
        assert "zend_call_function" in after[: after.index("spin")], stack


@every_perl
@pytest.mark.parametrize("after", [[], ["thread"]], ids=["main", "thread"])
def test_perl_agrees_with_its_backtrace(perl, after, tmp_path):
    script = "[perl]", "shapes.pl"
    profile = assert_agrees_with_backtrace(*script, tmp_path, perl, after=after)
    for stack in profile.through("Middle::FETCH"):
        assert stack.has("Perl_runops_standard", "Middle::FETCH"), stack
        assert "main::outer" in stack.frames[: stack.frames.index("Perl_mg_get")], stack


# Each makes functions that take one another's place in memory, and collects garbage.
RELOADING = {
    "ruby": (
        "--disable=all",
        "-e",
        """def even(name) send(name) end; def odd(name) send(name) end
        puts; $stdout.flush
        (1..).each do |n|
          eval "def made_#{n}() i = 0; i += 1 while i < 900000 end"
          n.even? ? even("made_#{n}") : odd("made_#{n}")
          Object.remove_method("made_#{n}"); GC.start
        end""",
    ),
    "php": (
        "-r",
        """function even($f) { $f(); } function odd($f) { $f(); } echo "\\n";
        for ($n = 1;; $n++) {
          $code = 'for ($i = 0; $i < 3000000; $i++);';
          $f = eval("function made_$n() { $code } return fn() => made_$n();");
          $n % 2 ? odd($f) : even($f);
        }""",
    ),
    "perl": (
        "-e",
        """sub even { &{$_[0]}() } sub odd { &{$_[0]}() } syswrite STDOUT, "\\n";
        for (my $n = 1;; $n++) {
          eval "sub made_$n { my \\$i; \\$i++ for 1 .. 900000 }";
          $n % 2 ? odd("made_$n") : even("made_$n");
          delete $main::{"made_$n"};
        }""",
    ),
}


@pytest.mark.parametrize("program", RELOADING)
def test_function_at_a_reused_address_is_never_misnamed(program, tmp_path):
    _, profile = sample(installed(program), *RELOADING[program], cwd=tmp_path)
    serials = set()
    for stack in profile:
        for serial in re.findall(r"made_(\d+)", str(stack)):
            assert re.search("odd;" if int(serial) % 2 else "even;", str(stack)), stack
            serials.add(serial)
    assert len(serials) >= 2, profile
