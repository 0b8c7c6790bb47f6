"""Finds the singa executable and runs it."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

PathName = str | os.PathLike[str]

_WRONG_INPUT = 2
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_LAST_CHECKPOINT_S = 120
_KEPT_LINES = 1000
# A message goes on until the next one, or the next line of the log.
_ERROR = re.compile(r"^singa: error: (.*?)(?=^singa: |^[IWE]\d{4} |\Z)", re.MULTILINE | re.DOTALL)


class InputError(ValueError):
    """The job, its data or a checkpoint is wrong: singa's exit status 2."""


class RunError(RuntimeError):
    """A sound job failed, or was stopped from outside: any other status but 0."""


class _Stopped(BaseException):
    """Carries a signal's number from run_job to scratch_folder."""


def _stop_message(number: int) -> str:
    return f"singa was stopped by signal {number}; fit(resume=True) continues from a checkpoint"


def own_program() -> str:
    """The executable that was installed with this package, or built in its checkout."""
    package = Path(__file__).resolve().parent
    installed, built = package / "libexec/singa", (package / "../../../singa").resolve()
    for path in (installed, built):
        if path.is_file():
            return str(path)
    raise InputError(f"there is no executable {built}; bin/build.sh builds it")


def find_program(execpath: PathName) -> str:
    """`execpath`, else $SINGA, else our own."""
    named = os.fspath(execpath) or os.environ.get("SINGA")
    if not named:
        return own_program()
    if program := shutil.which(named):
        return program
    raise InputError(f'{"execpath" if execpath else "SINGA"} is "{named}", which is no program')


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """For the files of one run. On a disk, as singa's own are, since arrays may be large.

    A signal that stopped the run reaches the script once the folder is gone.
    """
    parent = os.environ.get("TMPDIR") or "/var/tmp"
    try:
        with tempfile.TemporaryDirectory(prefix="singa-python-", dir=parent) as folder:
            yield Path(folder)
        return
    except _Stopped as stopped:
        (number,) = stopped.args
    signal.raise_signal(number)
    raise RunError(_stop_message(number))  # The script has a handler of its own.


@contextmanager
def _signals_passed_to(process: subprocess.Popen[str]) -> Iterator[None]:
    """Lets singa save its work before a signal ends the script."""
    received: list[int] = []

    def pass_on(number: int, _frame: object) -> None:
        received.append(number)
        process.send_signal(number)

    handlers = {}
    if threading.current_thread() is threading.main_thread():
        for number in _STOP_SIGNALS:
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                handlers[number] = signal.signal(number, pass_on)
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            raise _Stopped(received[0])


def _follow(process: subprocess.Popen[str]) -> str:
    """Copies the log to sys.stderr until the process has ended, and returns its last lines."""
    assert process.stderr is not None
    lines: deque[str] = deque(maxlen=_KEPT_LINES)
    try:
        for line in process.stderr:
            lines.append(line)
            print(line, end="", file=sys.stderr, flush=True)
        process.wait()
    finally:
        if process.returncode is None:  # An exception must not leave the job running.
            process.stderr.close()
            process.terminate()
            try:
                process.wait(_LAST_CHECKPOINT_S)
            finally:
                process.kill()
    return "".join(lines)


def _explain(status: int, log: str, job_file: Path) -> str:
    if messages := _ERROR.findall(log):
        # Nobody has seen the job file, so its line numbers would not help.
        return re.sub(rf"{re.escape(str(job_file))}(:\d+)*: ", "", messages[0]).strip()
    if status < 0 or status > 128:
        return _stop_message(abs(status) % 128)
    return f"singa ended with status {status}: {''.join(log.splitlines()[-1:])}"


def run_job(program: str, job_file: Path, flags: Sequence[str]) -> str:
    """Returns the end of the log, or raises with singa's own message.

    `job_file` is in a scratch_folder().
    """
    command = [program, f"-conf={job_file}", *flags]
    with (
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="backslashreplace",
        ) as process,
        _signals_passed_to(process),
    ):
        log = _follow(process)
    if process.returncode != 0:
        error = InputError if process.returncode == _WRONG_INPUT else RunError
        raise error(_explain(process.returncode, log, job_file))
    return log
