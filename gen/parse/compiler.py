"""Runs the system's compiler within limits of time, memory and output."""

import errno
import os
import re
import resource
import shlex
import shutil
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError, about

MAX_SECONDS = 60
MAX_OUTPUT_BYTES = 64 << 20
MAX_MEMORY_BYTES = 2 << 30

_ERROR = re.compile(r"^(.*?):(\d+):(?:\d+:)? (?:fatal )?error: (.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Diagnostic:
    path: str
    line: int
    message: str


class CompileError(InputError):
    def __init__(self, stderr: str, subject: str) -> None:
        self.stderr = stderr
        self.diagnostics = [Diagnostic(m[1], int(m[2]), m[3]) for m in _ERROR.finditer(stderr)]
        if self.diagnostics:
            first = self.diagnostics[0]
            super().__init__(f"{first.path}:{first.line}: {first.message}")
        elif "size limit" in stderr or "out of memory" in stderr or "memory exhausted" in stderr:
            super().__init__(
                f"{subject}: too large; the limits are {MAX_OUTPUT_BYTES >> 20} MiB after "
                f"preprocessing and {MAX_MEMORY_BYTES >> 30} GiB of compiler memory"
            )
        else:
            cause = stderr.strip().partition("\n")[0].rpartition("error: ")[2]
            super().__init__(f"{subject}: {cause or 'the compiler failed'}")

    def __reduce__(self) -> tuple[type[InputError], tuple[str]]:
        return InputError, (str(self),)


def _limit() -> None:
    for kind, most in (
        (resource.RLIMIT_FSIZE, MAX_OUTPUT_BYTES),
        (resource.RLIMIT_DATA, MAX_MEMORY_BYTES),
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_CPU, 2 * MAX_SECONDS),  # for when this process has been killed
    ):
        hard = resource.getrlimit(kind)[1]
        resource.setrlimit(kind, (most if hard < 0 else min(most, hard), hard))


@dataclass(frozen=True)
class Compiler:
    work: Path  # a scratch folder
    subject: str  # what an error with no location of its own is about
    variable: str = "CC"
    default: str = "cc"

    @property
    def command(self) -> list[str]:
        return shlex.split(os.environ.get(self.variable) or self.default)

    @property
    def dialect(self) -> list[str]:
        """The flag for C's standard, unless the command has its own."""
        chosen = any(word.startswith(("-std=", "--std", "-ansi")) for word in self.command)
        return [] if chosen else ["-std=gnu17"]

    def identity(self) -> str:
        """What the command comes to: each program that runs, and the flags that a wrapper adds."""
        plan = self._execute("", "-###", "-x", "c", "-S").replace(str(self.work), "")
        words = [*self.command, *re.findall(r'^ "?([^\s"]+)', plan, re.MULTILINE)]
        programs = (os.stat(path) for path in map(shutil.which, words) if path)
        return repr((self.command, plan, [(p.st_ino, p.st_size, p.st_mtime_ns) for p in programs]))

    def run(self, source: str, *flags: str) -> bytes:
        """Compile `source` and return the output file, which is empty if none was written."""
        self._execute(source, *flags)
        return (self.work / "output").read_bytes()

    def _execute(self, source: str, *flags: str) -> str:
        given, output = self.work / "input", self.work / "output"
        with about(given):
            given.write_bytes(os.fsencode(source))
        output.write_bytes(b"")
        try:
            process = subprocess.Popen(
                [*self.command, *flags, str(given), "-o", str(output)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env={**os.environ, "LC_ALL": "C"},
                preexec_fn=_limit,
                process_group=0,
            )
        except OSError as error:
            raise InputError(
                f"cannot run the compiler {self.command[0]!r} ({error.strerror}); "
                f"install gcc or set {self.variable}"
            ) from None
        with process:
            try:
                stderr = process.communicate(timeout=MAX_SECONDS)[1]
            except subprocess.TimeoutExpired:
                raise InputError(
                    f"{self.subject}: the compiler ran past the limit of {MAX_SECONDS} seconds"
                ) from None
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)
        if process.returncode and os.strerror(errno.ENOSPC).encode() in stderr:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(output))
        if process.returncode:
            raise CompileError(os.fsdecode(stderr), self.subject)
        return os.fsdecode(stderr)
