"""Inputs other than text whose first axis is time."""

from layouts.harness import TWO_PROCESSES, cluster, workspace

from models.harness import ModelTest, dense, gru, layer, records

STEPS = 4
LAST = "unroll_conn_type: kUnrollFirstToLast"
LOSS = layer("loss", "kSoftmaxLoss", "scores data")
# Each of the 8 x 8 images is a sequence of its rows.
ROWS = records("train.bin", 5, "unroll_len: 8").replace("[1, 8, 8]", "[8, 8]")
READER = gru("rnn", "data", 3, "unroll_len: 8")


def unrolled_by_hand():
    gates = [f"rnn_{kind}{gate}" for kind in "wub" for gate in "zrc"]
    net = records("train.bin", 5).replace("[1, 8, 8]", "64")
    net += layer("rows", "kSlice", "data", "slice_conf { slice_dim: 1 num_slices: 8 }")
    net += gru("step0", "rows", 3, " ".join(f'param {{ name: "{g}" }}' for g in gates))
    tied = " ".join(f'param {{ share_from: "{gate}" }}' for gate in gates)
    for step in range(1, 8):
        net += gru(f"step{step}", f"rows step{step - 1}", 3, tied)
    return net + dense("scores", "step7", 3) + LOSS


class SequenceInputsTest(ModelTest):
    def test_a_classifier_of_rows_is_the_net_unrolled_by_hand(self):
        self.write_net(unrolled_by_hand())
        self.run_job(f"train_steps: {STEPS}" + workspace("one"))
        self.write_net(ROWS + READER + dense("scores", "rnn", 3, LAST) + LOSS)
        for layout in ["", TWO_PROCESSES, cluster(nworkers_per_group=3)]:
            with self.subTest(layout=layout):
                log = self.run_job(f"train_steps: {STEPS} {layout}")
                self.assertNotIn("warning", log)
                self.assert_as_one_worker(STEPS)

    def test_steps_are_left_unread_only_if_the_job_says_so(self):
        self.write_net(ROWS + READER + dense("scores", "rnn", 3) + LOSS)
        self.refuse("", says=['only the first 1 of the 8 time steps of "rnn"', "FirstToLast"])
        self.run_job('neuralnet { layer { name: "scores" unroll_conn_type: kUnrollOneToOne } }')

    def test_a_sample_that_is_repeated_gets_a_warning(self):
        net = records("train.bin", 5) + READER + dense("scores", "rnn", 3, LAST)
        self.write_net(net + LOSS)
        self.assertIn("same sample at every time step", self.run_job("", "-check"))
