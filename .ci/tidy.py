"""Run clang-tidy on each C++ file that has not yet passed in its present form.

A pass leaves a stamp named by a hash of all that the verdict depends on: the
tool, its settings, the compiler's flags, the file and every header it includes.
Paths are hashed relative to the repository, so checkouts share their stamps.
"""

import argparse
import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The compiler's warnings are the build's business, and its flags are g++'s.
TIDY = ["clang-tidy", "--quiet", "--extra-arg=-w"]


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


def check(build: Path, source: Path, stamp: Path) -> bool:
    result = subprocess.run(
        [*TIDY, "-p", str(build), str(source)],
        check=False,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if result.returncode != 0:
        print(f"{source} failed:\n{result.stdout}", flush=True)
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
    stamps = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if not source.is_relative_to(build):  # Generated code is not ours.
            name = stamp_name(tool, entry["command"], inputs[source])
            stamps[source] = args.stamps / name

    changed = [source for source, stamp in stamps.items() if not stamp.exists()]
    print(f"Checking {len(changed)} of {len(stamps)} files", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda file: check(build, file, stamps[file]), changed))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
