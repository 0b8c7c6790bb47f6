"""micro_batches, clip_norm, frozen and recomputation give one answer on every layout."""

import math

from e2e.formats import read_tensors
from models.harness import (
    ModelTest,
    contrastive,
    dense,
    layer,
    output,
    rbm,
    records,
    threads,
)
from models.nets import MACHINE, SEQUENCE

from layouts.harness import (
    BY_FEATURE,
    SEPARATE_SERVERS,
    TWO_PROCESSES,
    cluster,
    layers,
    workspace,
)

LAYOUTS = [threads(3), TWO_PROCESSES, SEPARATE_SERVERS, threads(2) + BY_FEATURE]


def classify(source):
    return dense("scores", source, 3) + layer("loss", "kSoftmaxLoss", "scores data")


class StepOptionsTest(ModelTest):
    def test_micro_batches_add_up_to_the_batch(self):
        for net in (SEQUENCE, MACHINE):
            self.write_net(*net)
            self.run_job("train_steps: 6" + workspace("one"))
            for layout in ("", threads(2), TWO_PROCESSES, threads(2) + BY_FEATURE):
                self.run_job("train_steps: 6 micro_batches: 2" + layout)
                self.assert_as_one_worker(steps=6)

    def test_batch_norm_sees_the_same_micro_batches_on_every_layout(self):
        self.assert_one_answer("micro_batches: 3 updater { clip_norm: 0.7 }", LAYOUTS, 6)

    def test_an_output_layer_writes_the_whole_batch(self):
        net = records("train.bin", 5) + classify("data")
        self.write_net(net + output("kCSVOutput", "data", "out"))
        self.run_job()
        wanted = (self.folder / "out").read_text()
        self.run_job("micro_batches: 3" + threads(2))
        self.assertEqual((self.folder / "out").read_text(), wanted)

    def test_a_clipped_step_has_the_length_of_the_limit(self):
        self.write_net(records("train.bin", 6) + dense("fc", "data", 5) + classify("fc"))
        plain = """updater { momentum: 0 weight_decay: 0 clip_norm: 0.01
            learning_rate { base_lr: 2 } } checkpoint_freq: 1 train_steps: 3"""
        local = cluster(nworker_groups=2, nworkers_per_group=2, local_steps=1000) + BY_FEATURE
        for layout in ("", *LAYOUTS, local):
            self.run_job(plain + layout)
            first, second = (read_tensors(self.checkpoint(step)) for step in (1, 2))
            before, after = (
                [x for name in first for x in tensors[name][1]] for tensors in (first, second)
            )
            self.assertAlmostEqual(math.dist(before, after), 0.02, delta=1e-5, msg=layout)

    def test_processes_clip_the_sums_that_they_update_by(self):
        clip = "updater { clip_norm: 0.05 }"
        three = cluster(nworkers_per_group=3)
        log = self.assert_one_answer(clip, [TWO_PROCESSES + BY_FEATURE, three], 6)
        self.assertIn("3 workers sum their gradients among themselves", log)

    def test_lent_tensors_give_the_bits_of_sent_ones(self):
        limit = self.address_space_limit(4 << 30)
        for job in (TWO_PROCESSES, TWO_PROCESSES + "updater { clip_norm: 0.05 }"):
            self.run_job("train_steps: 6" + job + workspace("one"))
            for fields, options in ((cluster(transport="kTcp"), {}), ("", {"preexec_fn": limit})):
                self.run_job("train_steps: 6" + job + fields, **options)
                self.assertEqual(read_tensors(self.checkpoint(6)), read_tensors(self.checkpoint(6, "one")))

    def test_frozen_arrays_stay_and_have_no_optimiser_state(self):
        self.run_job("train_steps: 3" + workspace("start"))
        start = self.checkpoint(3, "start")
        for kind in ("kConvolution", "kBatchNorm"):
            self.edit_job(f"type: {kind}", f"type: {kind} frozen: true")
        job = f'checkpoint_path: "{start}"'
        self.assert_one_answer(job, LAYOUTS, 6)
        loaded = read_tensors(start)
        frozen = {"w1", "norm_weight", "norm_bias"}
        frozen |= {"norm:running_mean", "norm:running_variance"}
        hogwild = cluster(nworker_groups=2, nworkers_per_procs=2)
        for layout in ("", hogwild, cluster(nworker_groups=2)):
            self.run_job(job + " train_steps: 6" + layout)
            saved = read_tensors(self.checkpoint(6))
            self.assertEqual({name for name in saved if saved[name] == loaded[name]}, frozen)
            self.assertEqual({name[:2] for name in saved.keys() - frozen}, {"w2", "b2"})

    def test_a_net_that_is_all_frozen_is_refused(self):
        net = records("train.bin", 6) + dense("fc", "data", 3, "frozen: true")
        self.write_net(net + layer("loss", "kSoftmaxLoss", "fc data"))
        self.refuse("", says=["is frozen, so nothing would be"])

    def test_frozen_weights_of_several_messages_reach_every_worker(self):
        net = records("train.bin", 6) + dense("fc", "data", 9000, "frozen: true")
        self.write_net(net + classify("fc"))
        log = self.assert_one_answer("updater { learning_rate { base_lr: 0.001 } }", [TWO_PROCESSES], 3)
        self.assertIn("will keep their first values", log)

    def test_adam_does_not_resume_a_layer_that_was_frozen(self):
        self.run_job("train_steps: 3" + layers('name: "conv" frozen: true'))
        self.refuse("", "-resume", says=['"conv" was frozen', "checkpoint_path"])

    def test_a_frozen_rbm_keeps_the_parameters_that_it_borrows(self):
        net = records("train.bin", 4) + rbm("data", 5) + rbm("hidden", 3, number=2)
        self.write_net(net, contrastive() + "checkpoint_freq: 2")
        self.run_job(layers('name: "hidden" frozen: true'))
        early, late = (read_tensors(self.checkpoint(step)) for step in (2, 4))
        self.assertEqual({n for n in late if late[n] == early[n]}, {"w", "b", "c"})

    def test_norms_of_one_value_are_refused_unless_they_are_frozen(self):
        start = records("train.bin", 6) + dense("fc", "data", 4)
        self.write_net(start + layer("norm", "kBatchNorm", "fc") + classify("norm"))
        self.refuse("micro_batches: 4", says=["one value", "fewer micro_batches"])
        self.run_job("micro_batches: 6" + layers('name: "norm" frozen: true'))
        groups = layer("norm", "kGroupNorm", "fc", "norm_conf { groups: 4 }")
        self.write_net(start + groups + classify("norm"))
        self.refuse("", says=["one value per group"])

    def test_a_frozen_statistic_is_not_shared_with_a_layer_that_moves_it(self):
        own = 'frozen: true param {} param {} param { name: "mean" } param {}'
        tied = 'param {} param {} param { share_from: "mean" } param {}'
        net = records("train.bin", 6) + layer("a", "kBatchNorm", "data", own)
        self.write_net(net + layer("b", "kBatchNorm", "a", tied) + classify("b"))
        self.refuse("", says=['would change "mean"'])

    def test_a_job_that_would_not_fit_recomputes_its_activations(self):
        limit = self.address_space_limit(400 << 20)
        wide = "convolution_conf { num_filters: 8 kernel: 1 }"
        net = records("train.bin", 16) + layer("tanh0", "kUpsample", "data", "upsample_conf { scale: 16 }")
        for i in range(30):
            net += layer(f"conv{i}", "kConvolution", f"tanh{i}", wide)
            net += layer(f"norm{i}", "kBatchNorm", f"conv{i}")
            net += layer(f"tanh{i + 1}", "kSTanh", f"norm{i}")
        self.write_net(net + layer("mean", "kGlobalPooling", "tanh30") + classify("mean"))
        job = "train_steps: 2 threads: 1"
        self.assertNotIn("recomputed", self.run_job(job + workspace("one")))
        self.assertIn("activations are recomputed", self.run_job(job, preexec_fn=limit))
        self.assertEqual(read_tensors(self.checkpoint(2)), read_tensors(self.checkpoint(2, "one")))
