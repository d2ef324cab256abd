# SPDX-License-Identifier: GPL-2.0-or-later
"""A booted guest, which runs any number of commands."""

from __future__ import annotations

import re
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from . import boot
from .arch import ARCHES
from .channel import DEFAULT_TIMEOUT_S, Channel, Job, Result
from .host import VmError
from .kernel import find_kernel, read_module

Command = str | Sequence[object]

KERNEL_FAULT = re.compile(
    r"WARNING:|BUG:|Oops|UBSAN:|Kernel panic|Call [Tt]race:|Backtrace:|cut here"
    r"|Unable to handle|general protection|detected stall|blocked for more than"
    r"|Busy inodes|Internal error|kmemleak: \d+ new"
)


class Guest:
    """Boots on construction. Close it, or use it in a `with`."""

    def __init__(self, options: boot.Options) -> None:
        self.options = options
        self.arch = options.arch
        self.kernel = find_kernel(ARCHES[options.arch], options.kernel)
        self.cwd = Path("/tmp")
        self._log_checked = 0
        self._folder = Path(tempfile.mkdtemp(prefix="ehprof-vm-"))
        (self._folder / "console").touch()

        ours, theirs = socket.socketpair()
        fd = theirs.fileno()
        try:
            command = self._qemu_command(fd)
        except BaseException:
            shutil.rmtree(self._folder)
            raise
        with theirs, open(self._folder / "qemu", "wb") as log:
            # Its own process group keeps a terminal's Ctrl-C away from QEMU.
            self._qemu = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[fd],
                start_new_session=True,
            )
        self._channel = Channel(ours, self._last_words)
        try:
            self._finish_boot()
        except BaseException:
            self.close()
            raise

    def _qemu_command(self, fd: int) -> list[str]:
        image = boot.initramfs(self.options, self.kernel)
        (self._folder / "initramfs").write_bytes(image)
        return boot.qemu_command(self.options, self.kernel, self._folder, fd)

    def _finish_boot(self) -> None:
        if not self._channel.wait(lambda: self._channel.ready, DEFAULT_TIMEOUT_S):
            raise VmError(f"the guest did not boot:\n{self._last_words()}")
        (self._folder / "initramfs").unlink()
        self._log_checked = len(self.console())
        if self.options.build and self.options.load_module:
            self.load_module()

    def __enter__(self) -> Guest:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._qemu.kill()
        self._qemu.wait()
        self._channel.closed = True
        self._channel.link.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def pause(self, paused: bool) -> None:
        """Stop an icount guest, which keeps a host CPU busy even when it is idle."""
        if self.options.icount:
            self._qemu.send_signal(signal.SIGSTOP if paused else signal.SIGCONT)

    @property
    def alive(self) -> bool:
        return not self._channel.closed

    def console(self) -> str:
        """All that the kernel has printed at the level of a warning or above."""
        return self._read_log("console")

    def _last_words(self) -> str:
        return self.console()[-12000:] + self._read_log("qemu")

    def _read_log(self, name: str) -> str:
        path = self._folder / name
        return path.read_text(errors="replace") if path.exists() else ""

    def kernel_faults(self) -> str:
        """The console's text since the last call if it reports a fault, else ""."""
        text = self.console()[self._log_checked :]
        self._log_checked += len(text)
        return text if KERNEL_FAULT.search(text) else ""

    def start(
        self,
        command: Command,
        *,
        tty: tuple[int, int] | None = None,
        sinks: tuple[BinaryIO, BinaryIO] | None = None,
    ) -> Job:
        """Start shell text or a list of words; `tty` is (rows, columns)."""
        if not isinstance(command, str):
            command = "exec " + shlex.join(map(str, command))
        setup = f"cd {shlex.quote(str(self.cwd))}" + "; export TERM=xterm" * bool(tty)
        return self._channel.start(f"{setup}\n{command}", tty, sinks)

    def run(
        self,
        command: Command,
        *,
        check: bool = True,
        stdin: str | bytes = b"",
        timeout: float | None = DEFAULT_TIMEOUT_S,
    ) -> Result:
        """Run to the end. With `check`, a status other than 0 raises."""
        job = self.start(command)
        job.write(stdin.encode() if isinstance(stdin, str) else stdin)
        job.close_input()
        result = job.wait(timeout)
        if check and result.returncode:
            raise VmError(
                f"status {result.returncode} from: {command}\n"
                f"{result.stdout[-4000:]}{result.stderr[-4000:]}{self.console()[-2000:]}"
            )
        return result

    def read(self, path: str | Path) -> bytes:
        return self.run(["cat", path]).stdout_bytes

    def write(self, path: str | Path, data: str | bytes, mode: int = 0o644) -> None:
        name = shlex.quote(str(path))
        self.run(f"cat >{name} && chmod {mode:o} {name}", stdin=data)

    def modprobe(self, *names: str) -> None:
        """Load modules of the guest's kernel, such as fuse, overlay or loop."""
        for path in self.kernel.module_files(*names):
            name = path.name.split(".")[0].replace("-", "_")
            if self.run(["test", "-d", f"/sys/module/{name}"], check=False).returncode:
                self.write("/vm/other.ko", read_module(path))
                self.run(["/vm/busybox/insmod", "/vm/other.ko"])

    def load_module(self) -> None:
        """Load ehprof.ko unless it is loaded."""
        self.run(f"[ -d /sys/module/ehprof ] || /vm/busybox/insmod {boot.MODULE_PATH}")

    def kill_jobs(self, timeout: float = 60) -> bool:
        """Kill every command still running, and return whether they all ended."""
        for job in list(self._channel.jobs.values()):
            job.signal(signal.SIGKILL)
        return self._channel.wait(lambda: not self._channel.jobs, timeout)
