"""Scripts as they were written for SINGA 0.3, and the shipped examples."""

import gzip
import math
import os
import random
import signal
import struct
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from e2e.formats import field, read_metrics, read_tensors, write_kvfile
from e2e.harness import TIME_LIMIT_S, make_samples
from examples.datasets import cifar10, mnist

from singa.model import *

ROOT = Path(__file__).resolve().parents[2]
IMPORTS = {"PYTHONPATH": os.pathsep.join(sys.path)}
SMALL = {"shape": 64, "batchsize": 12, "mean_value": 128, "std_value": 64, "random_skip": 50}


@pytest.fixture(autouse=True)
def kvfiles(in_scratch_folder):
    for name in ("mnist", "cifar10"):
        folder = Path("examples", name)
        folder.mkdir(parents=True)
        write_kvfile(folder / "train_data.bin", make_samples(60, seed=1))
        write_kvfile(folder / "test_data.bin", make_samples(30, seed=2))
    record = field(4, struct.pack("<64f", *[120] * 64))
    (folder / "image_mean.bin").write_bytes(struct.pack("<QcQ", 1, b"0", len(record)) + record)


def perceptron(workspace, argv=(), **layout):
    model = Sequential("mlp", argv)
    model.add(Dense(8, init="uniform", activation="tanh"))
    model.add(Dropout(0.1))
    model.add(Dense(3, init="uniform", activation="softmax"))
    optimizer = SGD(lr=0.3, lr_type="step")
    model.compile(optimizer, Cluster(workspace, **layout), "categorical_crossentropy")
    return model


def weights(workspace, step):
    return read_tensors(Path(workspace, f"checkpoint/step{step}.safetensors"))


def test_train_then_test_a_checkpoint():
    train, test, workspace = mnist.load_data(**SMALL)
    model = perceptron(workspace)
    assert model.fit(train, nb_epoch=60, with_test=True, checkpoint_freq=2) == {}
    assert not Path(workspace, "checkpoint").exists()
    results = model.evaluate(test, batch_size=10, test_steps=3)
    first, *_, last = read_metrics(Path(workspace))
    assert list(results) == [*range(0, 61, 6)]
    assert results[0] == {"loss": first["loss"], "acc": first["accuracy"]}
    tested = {"test_loss": last["loss"], "test_acc": last["accuracy"]}
    assert results[60].items() >= (tested | {"test_f1": last["f1"]}).items()
    assert last["accuracy"] > 0.8

    def retest(**options):
        return perceptron(workspace).evaluate(test, batch_size=10, test_steps=3, **options)

    again = retest(show_acc=True)[60]
    assert {name: again[name] for name in tested} == pytest.approx(tested, abs=1e-6)
    early = retest(checkpoint_path=[f"{workspace}/checkpoint/step2-worker0"])
    assert early[2]["test_loss"] > 2 * last["loss"]


def test_two_processes_give_the_same_results():
    train, test, _ = mnist.load_data(**SMALL)
    one, two = (
        perceptron(f"ws{n}", nworkers_per_group=n).fit(train, nb_epoch=20, validate_data=test)
        for n in (1, 2)
    )
    validated = {f"val_{name}" for name in ["loss", "acc", "balanced_accuracy", "f1", "auc"]}
    assert set(one[18]) == {"loss", "acc", *validated}
    assert two[18] == pytest.approx(one[18], rel=1e-4)


def test_a_model_refuses_the_weights_of_another():
    train, test, workspace = mnist.load_data(**SMALL)
    first, second = perceptron(workspace), perceptron(workspace)
    first.fit(train, nb_epoch=2)
    second.fit(train, nb_epoch=2, seed=1)
    assert list(second.evaluate(test)) == [2]
    with pytest.raises(InputError, match="workspace of its own"):
        first.evaluate(test)


def test_convolutions():
    train, test, workspace = cifar10.load_data(batchsize=12, shape=(1, 8, 8))
    model = Sequential("cnn")
    model.add(Convolution2D(4, 5, 1, 2, w_std=0.001, b_lr=2))
    model.add(MaxPooling2D(pool_size=(3, 3), stride=2))
    model.add(Activation("relu"))
    model.add(LRN2D(3, alpha=0.00005, beta=0.75))
    model.add(AvgPooling2D(pool_size=(3, 3), stride=2, ignore_border=False))
    model.add(Dense(3, w_wd=250, b_lr=2, b_wd=0, activation="softmax"))
    sgd = SGD(decay=0.004, momentum=0.9, lr_type="manual", step=(0, 30), step_lr=(0.001, 0.0001))
    model.compile(loss="categorical_crossentropy", optimizer=sgd, cluster=Cluster(workspace))
    model.fit(train, nb_epoch=40, with_test=True, device=-1)
    results = model.evaluate(test, test_freq=20)
    assert results[0]["loss"] == pytest.approx(math.log(3), abs=0.05)
    assert results[40]["test_loss"] < results[20]["test_loss"] < results[0]["loss"]


def test_stacked_rbms_start_an_autoencoder():
    options = SMALL | {"mean_value": 0, "std_value": 255, "checkpoint_steps": 30}
    for level, widths in enumerate((16, [16, 4]), start=1):
        train, _, workspace = mnist.load_data(f"examples/rbm/rbm{level}", nb_rbm=level, **options)
        model = Energy(f"rbm{level}")
        model.add(RBM(widths, w_std=0.1, b_wd=0, sampling="gaussian" if level == 2 else None))
        model.compile(
            optimizer=SGD(lr=0.02, decay=0.0002, momentum=0.8), cluster=Cluster(workspace)
        )
        results = model.fit(train, alg="cd", nb_epoch=30)
        assert results[27]["se"] < results[0]["se"]
    lower, upper = weights("examples/rbm/rbm1", 30), weights("examples/rbm/rbm2", 30)
    assert upper["w1"] == lower["w1"]

    train, _, workspace = mnist.load_data("autoencoder", nb_rbm=3, **options)
    model = Sequential("autoencoder")
    model.add(Autoencoder([16, 4], out_dim=64, activation="sigmoid"))
    model.compile(loss="mean_squared_error", optimizer=AdaGrad(lr=0), cluster=Cluster(workspace))
    model.fit(train, alg="bp", nb_epoch=1)
    unfolded = {name: value for name, value in weights(workspace, 1).items() if ":" not in name}
    assert sorted(unfolded) == ["b1", "b12", "b2", "b22", "w1", "w2"]
    assert all(value == (lower | upper)[name] for name, value in unfolded.items())


def test_the_language_model():
    Path("text.txt").write_text("the cat saw the dog\n" * 4)
    converter = [sys.executable, ROOT / "examples/rnnlm/create_data.py"]
    subprocess.run([*converter, "-train", "text.txt", "-class_size", "2"], check=True)
    model = Sequential("rnnlm")
    model.add(Embedding(in_dim=5, out_dim=6))
    model.add(RNNLM(1))
    model.compile(SGD(lr=0.5), loss="user_loss_rnnlm", nclass=2, in_dim=5)
    data = Data("kData", path="train_data.bin", max_window=6)
    results = model.fit(data, nb_epoch=100, execpath=os.environ["RNNLM"])
    assert results[90]["ppl"] < 2 < results[0]["ppl"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_a_checkpoint_and_ends_the_script(stop):
    # Python would not handle a SIGINT that its parent ignores.
    script = """import signal; signal.signal(signal.SIGINT, signal.default_int_handler)
from test_scripts import *
perceptron("ws").fit(mnist.load_data(**SMALL)[0], nb_epoch=2_000_000_000, disp_freq=100)"""
    with subprocess.Popen(
        [sys.executable, "-B", "-c", script],
        env=os.environ | IMPORTS,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        deadline = threading.Timer(TIME_LIMIT_S, os.killpg, (process.pid, signal.SIGKILL))
        deadline.start()
        assert any("Train @ step 100" in line for line in process.stderr)
        process.send_signal(stop)
        log = process.stderr.read()
        deadline.cancel()
    assert process.returncode == -stop, log
    (checkpoint,) = Path("ws/checkpoint").iterdir()
    step = int(checkpoint.stem.removeprefix("step"))

    train = mnist.load_data(**SMALL)[0]
    perceptron("ws", ["script.py", "-resume"]).fit(train, nb_epoch=step + 5)
    perceptron("unbroken").fit(train, nb_epoch=step + 5)
    assert not Path("ws/earlier").exists()
    assert weights("ws", step + 5) == weights("unbroken", step + 5)


def test_singa_run_starts_a_script():
    for name, target in (("singa", os.environ["SINGA"]), ("bin", ROOT / "bin")):
        Path(name).symlink_to(target)
    Path("conf").symlink_to(ROOT / "conf")
    script = Path("train.py")
    script.write_text(f"""#!{sys.executable} -B
from test_scripts import *
perceptron("ws", sys.argv, nworkers_per_group=2).fit(mnist.load_data(**SMALL)[0], nb_epoch=3)""")
    script.chmod(0o755)
    environment = IMPORTS | {"SINGA_LOG": os.getcwd()}
    command = ["bin/singa-run.sh", "-exec", "./train.py"]
    subprocess.run(command, env=os.environ | environment, timeout=TIME_LIMIT_S, check=True)
    assert read_metrics(Path("ws"))[-1]["step"] == 2


def run_example(name, *arguments):
    command = [sys.executable, "-B", ROOT / "tool/python/examples" / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)


def test_the_cifar10_example():
    missing = run_example("cifar10.py", ".")
    assert missing.returncode == 2
    assert "data_batch_1.bin" in missing.stderr
    assert "cifar-10-binary.tar.gz" in missing.stderr

    for name in [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]:
        Path(f"{name}.bin").write_bytes(bytes([3]) + random.Random(0).randbytes(3072))
    assert run_example("cifar10.py", ".", "--steps", "2").stdout == "Test accuracy: 100.00%\n"


def test_the_fashion_mnist_example():
    for part in ("train", "t10k"):
        for kind, header, size in (("images-idx3", 16, 784), ("labels-idx1", 8, 1)):
            name = f"{part}-{kind}-ubyte.gz"
            with gzip.open(f"/usr/share/datasets/fashion-mnist/{name}") as whole:
                start = whole.read(header + 100 * size)
            Path(name).write_bytes(gzip.compress(start[:4] + struct.pack(">I", 100) + start[8:]))
    result = run_example("fashion_mnist.py", ".", "--steps", "2")
    last = read_metrics(Path("workspace/fashion-mnist"))[-1]
    assert result.stdout == f"Test accuracy: {last['accuracy']:.2%}\n", result.stderr
