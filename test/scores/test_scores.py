"""The scores of validations, tests and predictions, beside those of always guessing."""

import numpy as np
from layouts.harness import (
    BY_FEATURE,
    HYBRID,
    SIX_WORKERS,
    TWO_PROCESSES,
    TWO_WORKERS,
    layers,
)
from report.page import Page

from scores.harness import (
    TASKS,
    ScoresTest,
    class_scores,
    guesses,
    value_scores,
    yes_no_scores,
)


def result_lines(log):
    """The figures under the last heading of a result."""
    lines = log[log.rindex("Result of ") :].splitlines()
    return [line.partition("] ")[2] for line in lines if "guessing: " in line]


def scores_and_guesses(labels, outputs):
    if labels.ndim == 1:
        guess = np.eye(outputs.shape[1])[np.full_like(labels, np.bincount(labels).argmax())]
        return class_scores(labels, outputs), class_scores(labels, guess)
    if np.isin(labels, [0, 1]).all():
        guess = np.broadcast_to(labels.mean(0).round(), labels.shape)
        return yes_no_scores(labels, outputs), yes_no_scores(labels, guess)
    return value_scores(labels, outputs), {
        "mae": value_scores(labels, np.median(labels, axis=0))["mae"],
        "r2": 0,
    }


class ScoreTest(ScoresTest):
    def test_training_testing_and_predicting_give_the_defined_scores(self):
        for labels, loss in TASKS.values():
            with self.subTest(loss):
                self.write_task(labels, loss)
                log = self.run_job()
                table = self.predict("test.csv")
                scores, guessed = scores_and_guesses(self.labels(labels), table.numbers())
                self.assert_scores(self.last_test(), scores)
                self.assert_scores(guesses(self.last_test()), guessed)
                self.assertEqual(len(result_lines(log)), len(scores))
                self.assertEqual(result_lines(table.log), result_lines(log))
                self.assertEqual(result_lines(self.run_job("", "-test")), result_lines(log))

    def test_one_answer(self):
        self.assert_one_answer_in_each_task(
            [SIX_WORKERS, TWO_PROCESSES, TWO_WORKERS + BY_FEATURE, TWO_WORKERS + HYBRID]
        )

    def test_a_model_that_always_says_no_is_shown_as_such(self):
        self.write_task(*TASKS["one logit"])
        start = 'param { init { type: kConstant value: 0 } } param { init { type: kConstant value: -3 } }'
        log = self.run_job("train_steps: 1" + layers(f'name: "fc" {start}'))
        share = f"{np.mean(self.labels(['churned']) == 0):.2%}"
        self.assertIn('Result of the test at step 1, beside always guessing "no":', log)
        self.assertRegex(log, rf"accuracy +{share}  \(no better than guessing: {share}\)")
        self.assertRegex(log, r'f1 of "yes" +0.0000  \(no better than guessing: 0.0000\)')
        page = Page(self.workspace)
        self.assertIn(f"no better than always guessing: {share}", page.says("summary"))
        self.assertIn('answers "<bdi>no</bdi>", and f1 is that of "<bdi>yes</bdi>"', page.text)
        self.assertEqual(page.summary()["test balanced_accuracy"], "50.00%")
        self.assertRegex(log, r"\]    Loss = [\d.]+, accuracy = [\d.]+\n")

    def test_a_model_that_only_ranks_is_shown_as_such(self):
        self.write_task(*TASKS["one logit"])
        advice = 'Sort the predictions by their column "yes"'
        self.assertNotIn(advice, self.run_job())
        held_low = "param { } param { lr_scale: 0 init { type: kConstant value: -12 } }"
        self.assertIn(advice, self.run_job(layers(f'name: "fc" {held_low}')))

    def test_the_positive_class(self):
        answers = {name: table[1]["churned"] == "yes" for name, table in self.tables.items()}
        for rare, common, listed, positive in [
            ("fraud", "legal", "", "fraud"),
            ("spam", "ham", "", "spam"),
            ("no", "Yes", "", "Yes"),
            ("0", "1", "", "1"),
            ("fraud", "legal", 'class_name: ["fraud", "legal"]', "legal"),
        ]:
            for name, table in self.tables.items():
                table[1]["churned"] = np.where(answers[name], rare, common)
            self.write_task(*TASKS["one logit"])
            self.edit_job("standardize: true", f"standardize: true {listed}")
            self.assertIn(f'f1 of "{positive}"', self.run_job())
            probabilities = self.predict("test.csv").numbers()
            place = sorted([rare, common]).index(positive)
            wanted = class_scores(self.labels(["churned"]), probabilities, place)
            self.assert_scores(self.last_test(), wanted)

    def test_an_accuracy_layer_is_scored_from_logits_or_probabilities(self):
        self.write_task(*TASKS["softmax"])
        for source in ["fc", "loss"]:
            top = 'name: "top" type: kAccuracy argsort_conf { topk: 2 }'
            self.run_job(layers(f'{top} srclayers: ["{source}", "data"]'))
            labels, found = self.labels(["kind"]), self.last_test()
            wanted = class_scores(labels, self.predict("test.csv").numbers())
            self.assert_scores(found, wanted | {"accuracy": found["layers"]["top"]["accuracy"]})
            self.assertAlmostEqual(
                found["guessing_accuracy"], 1 - np.bincount(labels).min() / len(labels)
            )

    def test_each_time_step_is_scored(self):
        self.write_task(*TASKS["one logit"])
        self.edit_job("batchsize:", "shape: [3, 1] batchsize:")
        self.edit_job("kCSVInput", "kCSVInput unroll_len: 3")
        self.run_job(layers(more="unroll_len: 3") + SIX_WORKERS)
        probabilities = self.predict("test.csv", layers(more="unroll_len: 3")).numbers()
        labels = self.labels(["churned"]).repeat(3)
        self.assert_scores(self.last_test(), class_scores(labels, probabilities.reshape(-1, 2)))

    def test_many_classes_have_an_auc_only_for_early_stopping(self):
        self.write_task(["kind"], "kSoftmaxLoss")
        wide = layers('name: "fc" innerproduct_conf { num_output: 33 }')
        self.run_job(wide)
        self.assertNotIn("auc", self.last_test())
        self.run_job(wide + 'early_stopping { metric: "auc" }')
        self.assertGreater(self.last_test()["auc"], 0.6)


class StoppingTest(ScoresTest):
    def test_each_score_keeps_its_best_model(self):
        for task, metric, best in [
            ("one logit", "auc", max),
            ("multi-label", "f1", max),
            ("softmax", "balanced_accuracy", max),
            ("huber", "mae", min),
            ("euclidean", "r2", max),
        ]:
            self.write_task(*TASKS[task])
            log = self.run_job(f'validate_freq: 2 early_stopping {{ metric: "{metric}" }}')
            kept = best(self.reports("validation")[0], key=lambda record: record[metric])
            self.assertGreater(kept["step"], 0)
            self.assertIn(f"Result of the validation at step {kept['step']},", log)
            self.assertIn(f"   {metric}: {kept[metric]:g}\n", log)
            self.assert_scores(self.last_test(), kept)

    def test_a_resumed_run_closes_with_the_model_that_it_keeps(self):
        self.write_task(*TASKS["one logit"])
        stopping = 'test_freq: 0 test_steps: 0 early_stopping { metric: "auc" min_delta: 1 } '
        wanted = result_lines(self.run_job(stopping))
        log = self.run_job(stopping + "train_steps: 40", "-resume")
        self.assertIn("Result of the validation at step 0,", log)
        self.assertEqual(result_lines(log), wanted)

    def test_a_score_that_is_not_defined_stops_nothing(self):
        self.tables["test.csv"][1]["churned"][:] = "no"
        self.write_task(*TASKS["one logit"])
        log = self.run_job('early_stopping { metric: "auc" patience: 1 }')
        self.assertEqual(self.last_test()["step"], 24)
        self.assertIn("no validation had a value of auc", log)

    def test_a_net_that_slices_its_batch_validates_its_number_of_batches(self):
        self.write_task(*TASKS["softmax"])
        halves = layers(
            'name: "cut" type: kSlice srclayers: "fc" slice_conf { slice_dim: 0 num_slices: 2 }',
            'name: "a" type: kSplit srclayers: "cut"',
            'name: "b" type: kSplit srclayers: "cut"',
            'name: "join" type: kConcate srclayers: ["a", "b"] concate_conf { concate_dim: 0 }',
            'name: "loss" srclayers: ["join", "data"]',
        )
        log = self.run_job(halves + "validate_steps: 2 test_freq: 0 test_steps: 0 early_stopping {}")
        self.assertIn("32 of the 83 samples", log)
        self.assertIn("The best model is", log)
