"""Runs commands, and writes what comes of each to the report as soon as it is known."""

import contextlib
import functools
import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

PASSED, FAILED, UNFINISHED = "passed", "FAILED", "UNFINISHED"

# Of a long output, the lines to keep at each end.
EXCERPT = 60
INDENT = " " * 6  # which Markdown shows as code, even in a list


def excerpt(lines):
    if (left_out := len(lines) - 2 * EXCERPT) > 0:
        lines = [*lines[:EXCERPT], f"[{left_out} lines are left out]", *lines[-EXCERPT:]]
    return [INDENT + line for line in ["", *lines, ""]] if lines else []


def outcome_of(status):
    return UNFINISHED if status is None else FAILED if status else PASSED


def worst(outcomes):
    return max(outcomes, key=[PASSED, UNFINISHED, FAILED].index)


class Report:
    def __init__(self, file):
        self.file, self.lock = file, threading.Lock()
        self.deadline = None
        self.running = set()

    def write(self, *lines):
        with self.lock:
            for stream in (self.file, None):
                print(*lines, sep="\n", file=stream, flush=True)

    def allow(self, seconds):
        """Sets the time that the commands from now on have between them. None is no limit."""
        self.deadline = None if seconds is None else time.monotonic() + seconds

    def seconds_left(self):
        return None if self.deadline is None else max(0, self.deadline - time.monotonic())

    def execute(self, command, take_line):
        """Gives the exit status, or None if the time ran out."""
        if self.seconds_left() == 0:
            return None
        try:
            process = subprocess.Popen(
                command,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                start_new_session=True,
            )
        except OSError as error:
            take_line(str(error))
            return 127
        with process, ThreadPoolExecutor(1) as reader:
            self.running.add(process)
            reader.submit(lambda: [take_line(line.rstrip()) for line in process.stdout])
            try:
                return process.wait(self.seconds_left())
            except subprocess.TimeoutExpired:
                return None
            finally:
                self.stop(process)

    def stop(self, process):
        """With its children, which would hold the GPU and the pipe."""
        self.running.discard(process)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    def run(self, command):
        """Writes the whole output, line by line."""
        self.write("")
        return outcome_of(self.execute(command, lambda line: self.write(INDENT + line)))

    def run_briefly(self, label, command, summary_of):
        """Writes one line, and the output too unless the command passes."""
        lines, start = [], time.monotonic()
        status = self.execute(command, lines.append)
        outcome = outcome_of(status)
        summary = summary_of(lines) if outcome == PASSED else f"exit status {status}"
        if outcome == UNFINISHED:
            summary = "the stage's time ran out"
        details = [] if outcome == PASSED else excerpt(lines)
        seconds = time.monotonic() - start
        self.write(f"- {label}: {outcome} in {seconds:.0f} s ({summary})", *details)
        return outcome

    def run_each(self, commands, jobs, summary_of):
        """`commands` maps labels to commands, of which `jobs` run at a time."""
        run = functools.partial(self.run_briefly, summary_of=summary_of)
        with ThreadPoolExecutor(jobs) as pool:
            try:
                return list(pool.map(run, commands, commands.values()))
            except KeyboardInterrupt:
                self.allow(0)
                for process in list(self.running):
                    self.stop(process)
                raise
