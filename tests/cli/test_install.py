# SPDX-License-Identifier: GPL-2.0-or-later
"""make install, uninstall and dist, and the manual and completions."""

import re
import subprocess

import pytest
from harness import ROOT
from harness.packages import VERSION, files_under, make, unpack_tarball
from vmlib.host import BUILD, locked, run

CONFIG = "etc/ehprof/ehprof.conf"
LONG_FLAG = r"--[a-z][a-z0-9-]*[a-z0-9]"


def make_in_turn(*args):
    """Other tests build in the same folder."""
    with locked(BUILD / "build"):
        return make(*args, "KDIR=/nonexistent")


@pytest.fixture(scope="module")
def staged(ehprof, tmp_path_factory):
    root = tmp_path_factory.mktemp("staged")
    make_in_turn("install", f"DESTDIR={root}", "PREFIX=/usr")
    return root


@pytest.fixture(scope="module")
def helps(ehprof):
    listing = ehprof("--help").stdout.partition("Commands:")[2].split("\n\n")[0]
    names = re.findall(r"^  (\w+) ", listing, re.MULTILINE)
    assert {"record", "check"} <= {*names}
    return {name: ehprof(name, "--help").stdout for name in names}


def described_flags(text):
    return set(re.findall(rf"^  (?:-\w, |    )?({LONG_FLAG})", text, re.MULTILINE))


def test_install_stages_a_whole_system_without_kernel_headers(staged):
    assert files_under(staged) >= {
        CONFIG,
        "usr/lib/systemd/system/ehprof.service",
        "usr/lib/modules-load.d/ehprof.conf",
        "usr/lib/ehprof/libehprof-heap.so",
        "usr/share/man/man1/ehprof.1",
        f"usr/src/ehprof-{VERSION}/kmod/Kbuild",
    }
    assert VERSION in run(staged / "usr/bin/ehprof", "--version")
    config = staged / f"usr/src/ehprof-{VERSION}/dkms.conf"
    script = f'. {config}; echo "$PACKAGE_NAME/$PACKAGE_VERSION $NO_WEAK_MODULES"'
    assert run("bash", "-c", script) == f"ehprof/{VERSION} yes\n"


def test_the_installed_reader_finds_the_heap_library(staged, tmp_path):
    record = [staged / "usr/bin/ehprof", "record", "-e", "heap", "-o", tmp_path / "p"]
    preloaded = run(*record, "--", "printenv", "LD_PRELOAD")
    assert f"{staged}/usr/lib/ehprof/libehprof-heap.so\n" in preloaded


def test_uninstall_leaves_no_file(tmp_path):
    where = f"DESTDIR={tmp_path}/a b"
    make_in_turn("install", "install-init", where)
    assert "a b/usr/local/bin/ehprof" in files_under(tmp_path)
    assert f"a b/usr/src/ehprof-{VERSION}/dkms.conf" in files_under(tmp_path)
    make_in_turn("uninstall", where)
    assert not files_under(tmp_path)


def test_edited_settings_survive_install_and_uninstall(tmp_path):
    (tmp_path / CONFIG).parent.mkdir(parents=True)
    (tmp_path / CONFIG).write_text("listen = 6060\n")
    make_in_turn("install-config", f"DESTDIR={tmp_path}")
    assert "was edited" in make_in_turn("uninstall", f"DESTDIR={tmp_path}")
    assert (tmp_path / CONFIG).read_text() == "listen = 6060\n"


def test_a_private_prefix_keeps_everything_to_itself(tmp_path):
    make_in_turn("install", f"DESTDIR={tmp_path}", "PREFIX=/opt/e")
    assert all(name.startswith("opt/e/") for name in files_under(tmp_path))
    unit = (tmp_path / "opt/e/lib/systemd/system/ehprof.service").read_text()
    assert f"ExecStart=/opt/e/bin/ehprof serve --config /opt/e/{CONFIG}\n" in unit


def test_the_unit_limits_memory_on_new_and_old_systemd(staged):
    lines = (staged / "usr/lib/systemd/system/ehprof.service").read_text().splitlines()
    keys = dict(line.split("=", 1) for line in lines if line.startswith("Memory"))
    assert keys["MemoryMax"] == keys["MemoryLimit"]
    assert re.fullmatch(r"\d+[MG]", keys["MemoryMax"])


def test_the_tarball_makes_itself_again_without_git(tmp_path):
    tree = unpack_tarball(tmp_path)
    assert files_under(tree) >= {"Makefile", "kmod/Kbuild", "user/main.c"}
    assert not {".git", "build"} & {path.name for path in tree.iterdir()}
    again = tree / make("dist", tree=tree).strip()
    assert again.read_bytes() == (tmp_path / again.name).read_bytes()


def test_each_manual_page_has_all_of_its_help(staged, helps):
    pages = staged / "usr/share/man/man1"
    assert not run("mandoc", "-Tlint", "-Wwarning", *pages.iterdir())

    def words(page):
        text = run("mandoc", "-Tascii", "-Owidth=999", pages / page)
        return {*re.findall(r"[\w-]+", re.sub(".\b", "", text).lower())}

    for name, text in helps.items():
        wanted = {*re.findall(r"[\w-]+", text.lower())} - {"usage", "or"}
        assert not wanted - words(f"ehprof-{name}.1")
        assert f"ehprof-{name}" in words("ehprof.1")


def bash_offers(staged, line):
    script = """
        . "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        compopt() { :; }; _ehprof; echo "${COMPREPLY[@]}"
    """
    source = staged / "usr/share/bash-completion/completions/ehprof"
    return {*run("bash", "-c", script, source, *line.split(" ")).split()}


def fish_offers(staged, line):
    source = staged / "usr/share/fish/vendor_completions.d/ehprof.fish"
    text = run("fish", "--no-config", "-c", f"source {source}; complete -C '{line}'")
    return {row.split("\t")[0] for row in text.splitlines()}


def zsh_offers(staged, line):
    """Completes in a real line editor, and prints each word that is offered."""
    setup = f"""
        fpath=({staged}/usr/share/zsh/site-functions $fpath)
        autoload compinit; compinit -u -D; zstyle ':completion:*' verbose no
        compadd() {{
            local -a found
            (( ${{@[(I)-[OAD]]}} )) || builtin compadd -O found "$@"
            (( $#found )) && print -rl -- '' offer:$^found
            builtin compadd "$@"
        }}
        comppostfuncs=(exit)
    """
    (staged / ".zshrc").write_text(setup)
    script = """zmodload zsh/zpty; zpty shell zsh -d -i; zpty -wn shell "$0"$'\t'
        zpty -r shell"""
    text = run(
        "timeout", "60", "zsh", "-fc", script, line, env={"ZDOTDIR": str(staged)}
    )
    return {*re.findall(r"offer:(\S+)", text)}


@pytest.mark.parametrize("offers", [bash_offers, fish_offers, zsh_offers])
def test_completion_offers_what_the_help_describes(staged, helps, offers):
    assert offers(staged, "ehprof ") >= {*helps}
    for name, text in helps.items():
        assert offers(staged, f"ehprof {name} --") >= described_flags(text), name
    assert offers(staged, "ehprof report --format fo") == {"folded"}
    assert "--otlp-token-file" in offers(staged, "ehprof serve --otlp-t")


def test_every_completed_flag_exists(staged, helps, ehprof):
    """The unknown flag after it keeps the command from running."""
    for name in helps:
        for flag in bash_offers(staged, f"ehprof {name} --"):
            done = ehprof(name, flag, "--no-such", "--no-such", check=False)
            assert f"unknown flag {flag}" not in done.stderr


def test_the_version_stands_in_one_place():
    paths = ["Makefile", "mk", "dkms", "man", "scripts/package", "user", "kmod"]
    found = subprocess.run(
        ["grep", "-rIlwF", VERSION, *paths, "--exclude=*.cmd"],
        cwd=ROOT,
        capture_output=True,
        check=False,
    )
    assert not found.stdout
