"""Run clang-tidy on each translation unit that has not yet passed in its present form.

A pass leaves a stamp named by a hash of all that the verdict depends on: the
tool, its settings, the compiler's flags, the file and every header it includes.
Paths are hashed relative to the repository, so checkouts share their stamps.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The compiler's warnings are the build's business, and its flags are g++'s.
TIDY = ["clang-tidy", "--quiet", "--extra-arg=-w"]
# clang cannot read g++'s precompiled headers.
PRECOMPILED = re.compile(r"-include \S+/cmake_pch\.hxx")
# This check sees only a unit's main file, so a unity build would hide every source from it.
ALIAS_CHECK = "--checks=-*,misc-unused-alias-decls"
ALIAS = re.compile(r"^\s*namespace \w+ =", re.MULTILINE)


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


@functools.cache
def digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def inputs_by_source(build: Path) -> dict[Path, list[Path]]:
    """Map each compiled file to itself and its headers, as the build found them."""
    inputs = {}
    for record in output_of("ninja", "-C", build, "-t", "deps").split("\n\n"):
        files = [build / line.strip() for line in record.splitlines()[1:]]
        if files:
            inputs[files[0].resolve()] = files
    return inputs


def stamp_name(tool: str, command: str, inputs: list[Path]) -> str:
    parts = [tool, command, *map(digest_of, inputs)]
    return hashlib.sha256("\n".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def arguments_for(unit: Path, command: str, inputs: list[Path]) -> list[list[str]]:
    """Give clang-tidy's arguments for each run that `unit` needs."""
    words = shlex.split(PRECOMPILED.sub("", command))
    flags = ["--", *words[1 : words.index("-o")]]
    members = [file for file in inputs[1:] if file.suffix == ".cc" and file.resolve() != unit]
    with_aliases = [file for file in members if ALIAS.search(file.read_text())]
    return [[str(unit), *flags], *([ALIAS_CHECK, str(file), *flags] for file in with_aliases)]


def check(build: Path, runs: list[list[str]], stamp: Path) -> bool:
    for arguments in runs:
        result = subprocess.run(
            [*TIDY, f"--config-file={ROOT / '.clang-tidy'}", *arguments],
            cwd=build,
            check=False,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        if result.returncode != 0:
            print(f"{runs[0][0]} failed:\n{result.stdout}", flush=True)
            return False
    stamp.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="an up-to-date Ninja build folder")
    parser.add_argument("stamps", type=Path, help="the folder that remembers passes")
    args = parser.parse_args()
    build = args.build.resolve()
    args.stamps.mkdir(parents=True, exist_ok=True)

    version = output_of("clang-tidy", "--version").partition("Host CPU")[0]
    tool = " ".join([*TIDY, version, digest_of(ROOT / ".clang-tidy")])
    inputs = inputs_by_source(build)
    changed = {}
    entries = json.loads((build / "compile_commands.json").read_text())
    for entry in entries:
        unit = Path(entry["file"]).resolve()
        if unit.is_relative_to(build) and unit.parent.name != "Unity":
            continue  # Generated code is not ours.
        stamp = args.stamps / stamp_name(tool, entry["command"], inputs[unit])
        if not stamp.exists():
            changed[stamp] = arguments_for(unit, entry["command"], inputs[unit])

    print(f"Checking {len(changed)} translation units", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda stamp: check(build, changed[stamp], stamp), changed))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
