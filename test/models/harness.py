"""Small jobs written layer by layer, and their comparison with the oracle."""

import random

from e2e.formats import read_tensors, write_tensors
from layouts.harness import TOLERANCE, LayoutTest, cluster

from models.oracle import DECAY, MOMENTUM, RATE

VOCABULARY = "abcde\n"
SEED = 7


def layer(name, kind, sources="", options=""):
    """`sources` has names with spaces between them."""
    listed = " ".join(f'srclayers: "{source}"' for source in sources.split())
    return f' layer {{ name: "{name}" type: {kind} {listed} {options} }}\n'


def dense(name, source, outputs, more=""):
    options = f"innerproduct_conf {{ num_output: {outputs} }} {more}"
    return layer(name, "kInnerProduct", source, options)


def gru(name, sources, units, more=""):
    return layer(name, "kGRU", sources, f"gru_conf {{ dim_hidden: {units} }} {more}")


def lstm(name, source, units, more="", bias=True):
    options = f"lstm_conf {{ dim_hidden: {units} bias_term: {bias} }} {more}"
    return layer(name, "kLSTM", source, options)


def embedding(name, source, features, size=None, more=""):
    vocabulary = f"vocab_size: {size}" if size else ""
    options = f"embedding_conf {{ {vocabulary} feature_dim: {features} }} {more}"
    return layer(name, "kEmbedding", source, options)


def text_input(streams, steps, more=""):
    options = f"""char_rnn_conf {{ path: "text.txt" vocab_path: "vocab.txt"
        batchsize: {streams} unroll_len: {steps} }} unroll_len: 1 {more}"""
    return layer("data", "kCharRNN", "", options)


def text_loss(source, more=""):
    """Predicts the next byte. `more` goes into each layer."""
    return (
        layer("label", "kRNNLabel", "data", more)
        + dense("scores", source, len(VOCABULARY), more)
        + layer("loss", "kSoftmaxLoss", "scores label", more)
    )


def csv_input(name, batch, width, more="", labels=True):
    """Reads NAME.csv."""
    options = f"""store_conf {{ backend: "textfile" path: "{name}.csv"
        batchsize: {batch} shape: {width} has_label: {labels} }} {more}"""
    return layer(name, "kCSVInput", "", options)


def records(path, batch, more=""):
    """Reads the 8 x 8 images that every test has."""
    options = f"""store_conf {{ backend: "kvfile" path: "{path}" batchsize: {batch}
        shape: [1, 8, 8] std_value: 255 }} {more}"""
    return layer("data", "kRecordInput", "", options)


def rbm(source, units, options="", number=""):
    """Its parameters are wN, bN and cN."""
    conf = f"rbm_conf {{ hdim: {units} {options} }}"
    return layer(
        f"visible{number}",
        "kRBMVis",
        f"{source} hidden{number}",
        f'{conf} param {{ name: "w{number}" }} param {{ name: "b{number}" }}',
    ) + layer(
        f"hidden{number}",
        "kRBMHid",
        f"visible{number}",
        f"""{conf} param {{ name: "w{number}_" share_from: "w{number}" }}
            param {{ name: "c{number}" }}""",
    )


def output(kind, source, path, more=""):
    return layer("out", kind, source, f'store_conf {{ path: "{path}" }} {more}')


def contrastive(rounds=1):
    return f" train_one_batch {{ alg: kCD cd_conf {{ cd_k: {rounds} }} }} "


def threads(count):
    return cluster(nworkers_per_group=count, nworkers_per_procs=count)


def random_text(length, seed=1):
    """Each byte tends to follow from the two before it."""
    draws = random.Random(seed)
    text = [0, 1]
    while len(text) < length:
        noise = draws.randrange(6) if draws.random() < 0.1 else 0
        text.append((text[-1] + text[-2] + noise) % len(VOCABULARY))
    return text


class ModelTest(LayoutTest):
    def setUp(self):
        super().setUp()
        (self.folder / "vocab.txt").write_text(VOCABULARY)
        self.write_text(random_text(150))

    def write_text(self, indices):
        self.text = indices
        (self.folder / "text.txt").write_text("".join(VOCABULARY[i] for i in indices))

    def write_csv(self, name, rows):
        lines = (",".join(map(str, row)) + "\n" for row in rows)
        (self.folder / f"{name}.csv").write_text("".join(lines))

    def write_net(self, net, job=""):
        """`net` has layers and other fields of the net."""
        (self.folder / "job.conf").write_text(
            f"""train_steps: 4 disp_freq: 1 seed: {SEED} {job}
            updater {{ type: kSGD momentum: {MOMENTUM} weight_decay: {DECAY}
              learning_rate {{ type: kFixed base_lr: {RATE} }} }}
            cluster {{ workspace: "ws" }}
            neuralnet {{\n{net} }}"""
        )
        if "test_steps" in job:
            self.use_copies_in_tests()

    def losses(self, phase="train", workspace="ws"):
        return [record["loss"] for record in self.reports(phase, workspace)[0]]

    def assert_all_close(self, found, wanted, what):
        self.assertEqual(len(found), len(wanted), what)
        error = max(abs(a - b) for a, b in zip(found, wanted, strict=True))
        self.assertLessEqual(error, TOLERANCE * max(map(abs, wanted)), what)

    def assert_as_oracle(self, weights, losses, override=""):
        """Trains from where `weights` began, and returns what else was saved."""
        write_tensors(self.folder / "init.safetensors", weights.initial)
        steps = len(losses)
        self.run_job(
            f'checkpoint_path: "init.safetensors" train_steps: {steps} {override}'
        )
        self.assert_all_close(self.losses(), losses, "the losses")
        saved = read_tensors(self.checkpoint(steps))
        for name, (shape, values) in weights.tensors().items():
            found_shape, found = saved.pop(name)
            self.assertEqual(found_shape, shape, name)
            self.assert_all_close(found, values, name)
        self.assertEqual([name for name in saved if ":" not in name], [])
        return saved
