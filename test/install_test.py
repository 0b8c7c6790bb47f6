"""Installs and packages the build in $SINGA_BUILD_DIR, and uses each result from elsewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from e2e.formats import read_metrics

ROOT = Path(__file__).resolve().parents[1]
BUILD = os.environ["SINGA_BUILD_DIR"]
MODULES = sorted(path.name for path in Path(os.environ["SINGA"]).parent.glob("libsinga_*.so"))
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("SINGA")}

SCRIPT = """\
from singa.model import *
model = Sequential()
model.add(Dense(2, activation="softmax"))
model.compile(SGD(lr=1), Cluster("ws", nworkers_per_group=2), "categorical_crossentropy")
data = Data("csvinput", path="table.csv", shape=1, batchsize=2)
print(model.fit(data, nb_epoch=10)[9]["acc"])
open("job.conf", "w").write(model.build())
"""


def run(*command, status=0, **environment):
    done = subprocess.run(
        command,
        env=ENVIRONMENT | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=500,
        check=False,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout if status == 0 else done.stderr


@pytest.fixture(autouse=True)
def in_a_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("table.csv").write_text("0,-1\n1,1\n")


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    run(ROOT / "tool/dist/assemble.sh", BUILD, folder)
    return folder


def train_in_both_ways(command, home, python=sys.executable, **environment):
    assert run(python, "-c", SCRIPT, **environment) == "1.0\n"
    run(command, "-conf", "job.conf", "-override", "train_steps: 20", "-resume")
    assert read_metrics(Path("ws"))[-1]["step"] == 19
    assert sorted(path.name for path in home.glob("*.so")) == MODULES


def test_cmake_install(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", "first")
    prefix = Path("first").rename(tmp_path / "moved prefix")
    home = prefix / "lib/singa"
    train_in_both_ways(prefix / "bin/singa", home, PYTHONPATH=prefix / "lib/python3/dist-packages")

    # The cluster scripts, set up as docs/install.md says.
    for name in ("singa", "bin"):
        Path(name).symlink_to(home / name)
    run("cp", "-r", home / "conf", ".")
    assert "Executing" in run("bin/singa-run.sh", "-conf", "job.conf", SINGA_LOG=tmp_path)
    assert read_metrics(Path("ws"))[-1]["step"] == 9

    # The program of docs/api.md.
    blocks = dict(
        re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)[:3]
    )
    Path("scale.proto").write_text(blocks["proto"])
    Path("main.cc").write_text(blocks["cpp"])
    Path("CMakeLists.txt").write_text(blocks["cmake"])
    run("cmake", "-S", ".", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "build")
    assert sorted(path.name for path in Path("build").glob("*.so") if path.exists()) == MODULES
    mute = """neuralnet { layer { name: "mute" user_type: "scale" srclayers: "layer1" [factor]: 0 }
                          layer { name: "softmax1" srclayers: ["mute", "data0"] } }"""
    run("build/mine", "-conf", "job.conf", "-override", mute)
    assert read_metrics(Path("ws"))[-1]["loss"] == pytest.approx(0.693147)


def test_deb(packages):
    (deb,) = packages.glob("singa-train_*.deb")
    depends = run("dpkg-deb", "--field", deb, "Depends")
    assert "libprotobuf" in depends
    assert not re.search("mpi|cuda|cublas|cudnn|nccl|nvidia|-dev", depends)
    run("dpkg-deb", "--extract", deb, "root")
    usr = Path("root/usr").resolve()
    assert run(usr / "bin/singa", "-version").split()[1] == deb.name.split("_")[1]
    train_in_both_ways(
        usr / "bin/singa", usr / "lib/singa", PYTHONPATH=usr / "lib/python3/dist-packages"
    )
    assert (usr / "share/singa/examples/cifar10/job.conf").is_file()


def test_wheel(packages):
    (wheel,) = packages.glob("singa_train-*-manylinux*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    run(sys.executable, "-m", "pip", "--python", "venv", "install", "--no-index", wheel)
    (site,) = Path("venv").resolve().glob("lib/*/site-packages")
    train_in_both_ways("venv/bin/singa", site / "singa/libexec", "venv/bin/python")
    assert (site / "singa/py.typed").is_file()

    for name, path in re.findall(r"(\S+) => (.*) \(", run("ldd", site / "singa/libexec/singa")):
        if site not in Path(path).parents:
            assert re.match(r"lib(c|dl|gcc_s|m|pthread|resolv|rt|stdc\+\+|z)\.so", name)
    assert list(site.glob("singa_train-*.dist-info/licenses/libzmq*"))


def test_a_build_by_pip_names_the_missing_packages(tmp_path):
    run("cp", "-r", *(ROOT / name for name in ("include", "thirdparty", "tool")), ".")
    run("cp", *(ROOT / name for name in ("pyproject.toml", "README.md", "LICENSE")), ".")
    Path("thirdparty/build.txt").write_text("bash\nlibabsent-dev\n")
    tools = run(ROOT / "thirdparty/python-env.sh", ROOT / "tool/dist/requirements.txt").strip()
    log = run(f"{tools}/bin/pip", "wheel", "--no-build-isolation", "--no-index", ".", status=1)
    assert "apt-get install libabsent-dev\n" in log
