"""Times one command, and compares its output with that of the others."""

import contextlib
import os
import select
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from model import Contender, Job
from workspace import BASH, CORES, Workspace

SCRATCH_SAMPLE_SECONDS = 0.2


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    #: The peak resident size of the largest process.
    memory: int
    #: The peak size of the scratch folder, which is sampled only for jobs with a budget.
    scratch: int
    #: Whether the command was stopped for being too slow to matter.
    stopped: bool


class Failed(Exception):
    """A command failed, or its output is not that of the first."""


class Arena:
    """Where the contenders run one job on one input."""

    def __init__(self, workspace: Workspace, job: Job, source: Path) -> None:
        self.job, self.folder = job, workspace.folder / "arena"
        self.run = self.folder / "run"
        self.expected_from = ""
        memory = f"{job.budget}M" if job.budget else "50%"
        self.environment = workspace.environment | {
            "IN": str(source),
            "OUT": str(self.run / "out"),
            "DIR": str(self.run / "dir"),
            "TMPDIR": str(self.run / "scratch"),
            "SORT": f"sort -S {memory} --parallel={CORES}",
        }
        self.clear()
        self.folder.mkdir()
        self._untimed('find "$IN" -type f -exec cat {} + >/dev/null')

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def time(self, contender: Contender, limit: float) -> Timing:
        """Runs the command once, for at most `limit` seconds."""
        shutil.rmtree(self.run, ignore_errors=True)
        (self.run / "scratch").mkdir(parents=True)
        # An idle input may have left the page cache, which would cost whoever runs first.
        warm = 'find -L "$IN" -type f -exec cat {} + >/dev/null'
        subprocess.run([*BASH, warm], env=self.environment, check=True)
        with open(self.run / "out", "wb") as out, open(self.run / "log", "wb") as log:
            start = time.perf_counter()
            child = subprocess.Popen(
                [*BASH, contender.command],
                cwd=self.run,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=log,
                start_new_session=True,
            )
        try:
            scratch, stopped = self._watch(child.pid, start + limit)
            seconds = time.perf_counter() - start
        finally:
            # GNU parallel gives each of its jobs a process group, but they stay in the session.
            subprocess.run(["pkill", "-KILL", "--session", str(child.pid)], check=False)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        if child.returncode and not stopped:
            raise Failed((self.run / "log").read_text(errors="replace")[-2000:])
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return Timing(seconds, cpu_seconds, usage.ru_maxrss << 10, scratch, stopped)

    def check(self, contender: Contender) -> None:
        """Holds the last run's output against the first one that was checked."""
        output, expected = self.run / "out", self.folder / "expected"
        if contender.collect or self.job.normalise:
            output = self.run / "normal"
            steps = [contender.collect or "cat out", self.job.normalise or "cat"]
            if not self._untimed(f"cd run; {' | '.join(steps)} >normal"):
                raise Failed("its output is unreadable")
        if not self.expected_from:
            output.rename(expected)
            # Otherwise it would be written back while another contender is timed.
            self._untimed("sync expected")
            self.expected_from = contender.name
        elif not self._untimed(f"cmp expected run/{output.name} >&2"):
            raise Failed(f"its output differs from that of {self.expected_from}")

    def _watch(self, pid: int, deadline: float) -> tuple[int, bool]:
        scratch, ended = 0, os.pidfd_open(pid)
        try:
            while (left := deadline - time.perf_counter()) > 0:
                if select.select([ended], [], [], min(left, SCRATCH_SAMPLE_SECONDS))[0]:
                    return scratch, False
                if self.job.budget:
                    scratch = max(scratch, _disk_usage(self.run / "scratch"))
            return scratch, True
        finally:
            os.close(ended)

    def _untimed(self, script: str) -> bool:
        return not subprocess.run([*BASH, script], cwd=self.folder, env=self.environment).returncode


def _disk_usage(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += os.stat(os.path.join(parent, name)).st_blocks * 512
    return total
