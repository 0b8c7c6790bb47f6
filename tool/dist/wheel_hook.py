"""Puts the executable into the wheel, as singa/libexec/singa.

It is built in build-wheel/, with the CMake options in $CMAKE_ARGS, unless
$SINGA_BUILD_DIR names a finished build.
"""

import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def run(*command: str | Path, **environment: str) -> None:
    """The command says what went wrong, and a traceback would hide that."""
    if status := subprocess.call(command, env=os.environ | environment):
        sys.exit(status)


def build(root: Path) -> Path:
    folder = root / "build-wheel"
    run(root / "thirdparty/install.sh", "--check", "build")
    options = [f"-DSINGA_OUTPUT_DIR={folder}", *shlex.split(os.environ.get("CMAKE_ARGS", ""))]
    run(root / "bin/build.sh", *options, SINGA_BUILD_DIR=str(folder))
    return folder


class ProgramHook(BuildHookInterface[Any]):
    _prefix: tempfile.TemporaryDirectory[str]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # The package then runs the checkout's ./singa.
            return
        folder = os.environ.get("SINGA_BUILD_DIR") or build(Path(self.root))
        self._prefix = tempfile.TemporaryDirectory()
        prefix = self._prefix.name
        run("cmake", "--install", folder, "--component", "program", "--strip", "--prefix", prefix)
        build_data["force_include"][f"{prefix}/lib/singa"] = "singa/libexec"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{sysconfig.get_platform().replace('-', '_')}"
