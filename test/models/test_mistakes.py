"""Each mistake gives one message with its remedy, and changes no file."""

from models.harness import (
    ModelTest,
    contrastive,
    csv_input,
    dense,
    embedding,
    gru,
    layer,
    lstm,
    output,
    rbm,
    records,
    text_input,
    text_loss,
)

TEXT = "unroll_len: 4" + text_input(2, 4) + layer("hot", "kOneHot", "data")
IMAGES = records("train.bin", 4)
CLASSIFIER = dense("scores", "data", 3) + layer("loss", "kSoftmaxLoss", "scores data")


def over_text(middle):
    """`middle` has a layer "rnn"."""
    return TEXT + middle + text_loss("rnn")


class MistakesTest(ModelTest):
    def refuse_each(self, *cases, job=""):
        """A case is a net, then the words of its message."""
        for net, *says in cases:
            with self.subTest(says=says):
                self.write_net(net, job)
                self.refuse("", says=says)

    def test_time_steps(self):
        net = over_text(gru("rnn", "hot", 3))
        self.refuse_each(
            (net.replace("unroll_len: 4", "unroll_len: 5", 1), "only 4", "unroll_len"),
            (over_text(gru("rnn", "hot", 3, "unroll_len: 2")), '"rnn" has only 2'),
            (over_text(gru("rnn", "hot", 3, "unroll_len: 0")), "unroll_len is 0"),
            (over_text(gru("rnn", "hot", 3, "shift: 4")), "shift is 4", "below"),
            (over_text(gru("rnn", "hot", 3, "shift: -1")), "shift is -1"),
            (net.replace("kRNNLabel", "kRNNLabel shift: 1"), "write no shift"),
            (net.replace("kOneHot", "kOneHot shift: 1"), "index", "shift"),
        )

    def test_recurrent_layers(self):
        first = dense("first", "hot", 2, "unroll_len: 1")
        self.refuse_each(
            (over_text(gru("rnn", "hot hot", 6)), "first state", "kUnrollFirstToLast"),
            (over_text(first + gru("rnn", "hot first", 3)), "first state", "(2, 3)"),
            (over_text(gru("rnn", "hot rnn", 3, "shift: [0, 1]")), "cycle"),
            (over_text(gru("rnn", "", 3)), "0 srclayers"),
            (over_text(lstm("rnn", "hot hot", 3)), "2 srclayers", "takes 1"),
            (over_text(gru("rnn", "hot", 3, "param {} param {}")), "2 params", "6"),
            (over_text(layer("rnn", "kLSTM", "hot")), "dim_hidden: 100"),
            (over_text(gru("rnn", "hot", 2_000_000_000)), "limit", "smaller"),
            (over_text(embedding("rnn", "hot", 3)), "one index"),
            (over_text(embedding("rnn", "data", 3, 4)), "text.txt", "raise it to 6"),
        )

    def test_rbms(self):
        net = IMAGES + rbm("data", 5)
        self.refuse_each((net, "alg: kCD"))
        self.refuse_each(
            (IMAGES + CLASSIFIER, "no RBM", "alg: kBP"),
            (net.replace('share_from: "w"', ""), 'share_from: "w"'),
            (net.replace("hdim: 5", "hdim: 6", 1), "hdim is 5, but 6"),
            (IMAGES + layer("h", "kRBMHid", "data", "rbm_conf { hdim: 2 }"), "kRBMVis"),
            (IMAGES + rbm("", 5), "0 srclayers", "the data"),
            (IMAGES + rbm("data data", 5), "2 srclayers", "the data"),
            job=contrastive(),
        )

    def test_a_visible_layer_alone_does_not_silently_block_gradients(self):
        visible = layer("rnn", "kRBMVis", "first", "rbm_conf { hdim: 2 }")
        self.refuse_each((over_text(dense("first", "hot", 3) + visible), "alg: kCD"))

    def test_indices_in_data(self):
        for value in (5, -1, 1.5):
            self.write_csv("data", [[0, 1], [1, value]])
            for passing in ("", "kSplit"):
                self.refuse_each(
                    (
                        csv_input("data", 2, 1)
                        + (passing and layer(passing, passing, "data"))
                        + embedding("table", passing or "data", 3, 5)
                        + layer("loss", "kSoftmaxLoss", "table data"),
                        "data.csv",
                        f"is {value}",
                        "from 0 to 4",
                    )
                )
        self.refuse_each(
            (csv_input("data", 2, 1) + embedding("e", "data", 3), "set vocab_size")
        )

    def test_labels(self):
        self.write_csv("data", [[0.5, 1]])
        unlabelled = csv_input("data", 2, 2, labels=False) + dense("scores", "data", 2)
        self.refuse_each(
            (IMAGES + CLASSIFIER + layer("l", "kLabel", "scores"), "no labels"),
            (IMAGES + CLASSIFIER + layer("l", "kRNNLabel"), "0 srclayers"),
            (
                unlabelled
                + layer("label", "kLabel", "data")
                + layer("loss", "kSoftmaxLoss", "scores label"),
                "has_label",
            ),
        )

    def test_outputs(self):
        net = IMAGES + CLASSIFIER
        printer = 'char_rnn_conf { vocab_path: "vocab.txt" }'
        self.refuse_each(
            (net + output("kCSVOutput", "data", "train.bin"), "would overwrite"),
            (net + output("kCSVOutput", "data", "no/out"), "no folder no"),
            (net + output("kCSVOutput", "data scores", "out"), "takes 1"),
            (
                net + output("kCSVOutput", "data", "o") + dense("d", "out", 2),
                "no output",
            ),
            (net + layer("out", "kCharRNNOutput", "scores", printer), "kArgSort"),
            (net + layer("a", "kArgSort", "scores", "argsort_conf { topk: 4 }"), "3"),
        )

    def test_parsers(self):
        self.write_csv("data", [[0, 1, 2]])
        net = IMAGES + CLASSIFIER
        mean = 'rgbimage_conf { meanfile: "absent" }'
        table = csv_input("data", 2, 2) + CLASSIFIER
        self.refuse_each(
            (table + layer("image", "kMnist", "data"), "square"),
            (table + layer("image", "kRGBImage", "data"), "needs images"),
            (net + layer("image", "kRGBImage", "data", mean), "absent"),
            (net + layer("image", "kRGBImage", "scores", mean), "an input layer"),
        )

    def test_dummies(self):
        def fed_back(options):
            options = f"include: kTest rnn_dummy_conf {{ {options} }}"
            return IMAGES + CLASSIFIER + layer("d", "kRNNDummy", "", options)

        huge = "dummy_conf { input: true shape: [2000000000, 2000000000, 2000000000] }"
        self.refuse_each(
            (layer("d", "kDummy", "", "dummy_conf { input: true }"), "needs a shape"),
            (layer("d", "kDummy"), "input: true"),
            (layer("d", "kDummy", "", huge), "limit"),
            (fed_back('shape: 4 dynamic_srclayer: "score"'), '"score" is not a layer'),
            (fed_back('shape: 4 dynamic_srclayer: "scores"'), "same number of values"),
            job="test_freq: 1 test_steps: 1",
        )
