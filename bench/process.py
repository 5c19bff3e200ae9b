"""A library in a process of its own, which is stopped whenever it is not its turn."""

import contextlib
import json
import os
import signal
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# These would replace what a library detects about the machine.
OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "SCORIA_CPU_ISA", "SCORIA_VULKAN_VALIDATE")
THREAD_COUNTS = ("GOMAXPROCS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class BenchError(Exception):
    """A failure that one line explains."""


@dataclass
class Program:
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)


def environment_for(threads: int) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in OVERRIDES}
    return inherited | dict.fromkeys(THREAD_COUNTS, str(threads))


class Process:
    def __init__(self, name: str, program: Program, threads: int) -> None:
        self.name = name
        self.child = subprocess.Popen(
            program.command,
            env=environment_for(threads) | program.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            preexec_fn=os.setpgrp,  # signals then reach its children too
        )

    def ask(self, **request: object) -> dict[str, Any]:
        """Thread pools spin for a while after their work, so the process runs only until it has replied."""
        assert self.child.stdin and self.child.stdout
        self.signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(request), file=self.child.stdin, flush=True)
        line = self.child.stdout.readline()
        if not line:
            raise BenchError(f"{self.name} ended with status {self.child.wait()} when asked to {request['do']}")
        self.signal(signal.SIGSTOP)
        reply: dict[str, Any] = json.loads(line)
        return reply

    def peak_resident_bytes(self) -> int:
        """Returns 0 on a kernel that does not tell."""
        lines = Path(f"/proc/{self.child.pid}/status").read_text().splitlines()
        return next((int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM:")), 0)

    def signal(self, number: int) -> None:
        if self.child.returncode is None:
            os.killpg(self.child.pid, number)

    def close(self) -> None:
        self.signal(signal.SIGKILL)
        self.child.wait()
