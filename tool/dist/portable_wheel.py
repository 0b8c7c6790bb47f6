"""Adds to a wheel the libraries that its executable needs, and their licences.

Usage: portable_wheel.py WHEEL FOLDER, with the tools of requirements.txt on the PATH.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# The modules must use the machine's own CUDA and MPI.
LEFT_OUT = ("libcublas*", "libcuda*", "libcudnn*", "libnccl*", "libnv*", "libmpi*")
# Where pip puts NVIDIA's libraries, as seen from the CUDA module, and where the toolkit does.
NVIDIA_FOLDERS = [
    *(f"$ORIGIN/../../nvidia/{name}/lib" for name in ("cublas", "cu13", "cudnn", "nccl")),
    "/usr/local/cuda/lib64",
]


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def add_licences(tree: Path) -> None:
    """auditwheel has listed the Debian packages that it took libraries from."""
    (listing,) = tree.glob("*.dist-info/sboms/auditwheel.cdx.json")
    components = json.loads(listing.read_text(encoding="utf-8"))["components"]
    packages = sorted({each["name"] for each in components if each["purl"].startswith("pkg:deb/")})
    folder = listing.parents[1] / "licenses"
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    for package in packages:
        shutil.copy(f"/usr/share/doc/{package}/copyright", folder / package)
    layout = "${Package} ${Version}, source package ${source:Package}\\n"
    (folder / "PACKAGES").write_text(run("dpkg-query", "--show", "-f", layout, *packages))


def main(wheel: str, destination: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        exclusions = (f"--exclude={pattern}" for pattern in LEFT_OUT)
        run("auditwheel", "repair", *exclusions, "-z", "0", "--wheel-dir", scratch, wheel)
        run("wheel", "unpack", *scratch.glob("*.whl"), "--dest", scratch / "unpacked")
        (tree,) = (scratch / "unpacked").iterdir()
        add_licences(tree)
        for module in tree.glob("singa/libexec/libsinga_cuda.so"):
            run("patchelf", "--add-rpath", ":".join(NVIDIA_FOLDERS), module)
        run("wheel", "pack", tree, "--dest-dir", destination)


if __name__ == "__main__":
    main(*sys.argv[1:])
