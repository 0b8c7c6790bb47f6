"""Classes, targets and statistics that come from the data, through whole runs."""

import csv
import re

from e2e.formats import read_tensors, write_tensors
from layouts.harness import (
    BY_FEATURE,
    SIX_WORKERS,
    TWO_PROCESSES,
    TWO_WORKERS,
    layers,
    workspace,
)

from tables.harness import (
    CLASSES,
    COLUMNS,
    JOB,
    REGRESSION,
    TableTest,
    make_flowers,
)


class ClassesTest(TableTest):
    def write_new_flowers(self):
        """Of the last class alone, with the columns in another order."""
        rows = [row for row in make_flowers(30, 2) if row["species"] == CLASSES[-1]]
        self.write_table("new.csv", rows, COLUMNS[::-1])

    def test_learns_named_classes_and_validates_on_a_share(self):
        self.write("job.conf", "\ufeff" + JOB.replace("\n", "\r\n"))
        log = self.run_job()
        self.assertNotIn("warning:", log)
        self.assertIn("69 samples of shape (3), and 23 held out", log)
        self.assertIn('3 classes: "aster", "sword lily", "Écume"', log)
        self.assertEqual(self.metadata()["class_names"], CLASSES)
        self.assertEqual(read_tensors(self.checkpoint(60))["fc_weight"][0], [3, 3])
        steps = [record["step"] for record in self.validations()]
        self.assertEqual(steps[-9:], list(range(6, 60, 6)))
        self.assertGreater(self.validations()[-1]["accuracy"], 0.9)

    def test_a_missing_label_is_no_class_unless_the_job_lists_it(self):
        rows = list(make_flowers(92, seed=1))
        rows[40]["species"] = "N/A"
        self.write_table("flowers.csv", rows)
        log = self.run_job("", "-check")
        self.assertIn("1 row is left out for a missing label, the first on line 42", log)
        self.assertIn("3 classes", log)
        listed = ", ".join(f'"{name}"' for name in ["N/A", *CLASSES])
        self.edit_job("shuffle:", f"class_name: [{listed}] shuffle:")
        self.assertIn('4 classes: "N/A"', self.run_job())

    def test_a_converted_test_file_has_the_columns_of_the_training_data(self):
        converted = []
        for columns in (COLUMNS, COLUMNS[::-1]):
            self.write_table("new.csv", make_flowers(9, seed=2), columns)
            self.assertIn("of shape (3)", self.run_job("", "-convert", "new.csv", "-output", "new.bin"))
            converted.append((self.folder / "new.bin").read_bytes())
        self.assertEqual(*converted)

    def test_targets_that_nothing_reads_get_a_warning(self):
        self.write("flowers.csv", "target,a,b\n" + "".join(f"{i},{i % 3},1\n" for i in range(40)))
        job = re.sub(r"label_column: .*\]", "", JOB).replace("-1", "2")
        self.write("job.conf", job.replace("kSoftmaxLoss", "kEuclideanLoss"))
        self.assertIn("no layer reads its labels", self.run_job())

    def test_one_feature_is_not_its_own_target(self):
        self.write("flowers.csv", "target,a\n" + "".join(f"{2 * i},{i}\n" for i in range(40)))
        job = re.sub(r"label_column: .*\]", "", JOB).replace("-1", "1")
        self.write("job.conf", job.replace("kSoftmaxLoss", "kEuclideanLoss"))
        self.run_job()
        self.assertGreater(self.validations()[-1]["r2"], 0.99)
        self.edit_job("batchsize: 10", "batchsize: 10 label_type: kClassNumber")
        self.refuse("", says=["one feature", "label_type: kRealValue"])

    def test_testing_needs_only_the_model(self):
        self.run_job()
        self.write_new_flowers()
        (self.folder / "flowers.csv").unlink()
        self.assertIn("accuracy = 1.0", self.run_job("", "-test"))
        moved = f'checkpoint_path: "{self.checkpoint(60)}"' + workspace("other")
        self.assertIn("accuracy = 1.0", self.run_job(moved, "-test"))
        self.write("new.csv", "height,width,depth,species\n1,1,1,aster\n1,1,1,rose\n")
        self.refuse("", "-test", says=['new.csv, line 3: the class "rose"'])

    def test_plain_weights_take_the_metadata_of_the_training_data(self):
        self.run_job()
        self.write_new_flowers()
        tensors = read_tensors(self.checkpoint(60))
        plain = {name: value for name, value in tensors.items() if ":" not in name}
        write_tensors(self.folder / "plain.safetensors", plain)
        flags = ["-test", "-model", "plain.safetensors"]
        self.assertIn("accuracy = 1.0", self.run_job("", *flags))
        # Only the classes are left to be found.
        self.edit_job("standardize: true", "")
        self.edit_job("num_output: -1", "num_output: 3")
        (self.folder / "flowers.csv").unlink()
        self.write("new.csv", "species,height,width,depth\naster,1,1,1\n")
        self.refuse("", *flags, says=["from the training data", "flowers.csv"])

    def test_resuming_repeats_an_unbroken_run(self):
        self.run_job("validate_freq: 7 train_steps: 25")
        self.run_job("validate_freq: 7", "-resume")
        self.assert_as_unbroken(60, "validate_freq: 7")

    def test_a_model_keeps_its_metadata_when_the_data_changes(self):
        self.run_job()
        metadata = self.metadata()
        rows = [row for row in make_flowers(60, 3) if row["species"] != CLASSES[0]]
        self.write_table("flowers.csv", rows)
        self.run_job("train_steps: 62" + TWO_PROCESSES, "-resume")
        for key in "digest", "sketch":
            metadata["recipe"][key] = self.metadata(62)["recipe"][key]
        self.assertEqual(self.metadata(62), metadata)
        start = f'checkpoint_path: "{self.checkpoint(62)}" train_steps: 2'
        self.run_job(start + workspace("tuned"))
        self.assertEqual(self.metadata(2, "tuned"), metadata)
        self.write_table("flowers.csv", [*rows, rows[0] | {"species": "ant"}])
        self.refuse("train_steps: 70", "-resume", says=['line 42: the class "ant"'])

    def test_one_answer(self):
        self.assert_one_answer("", [TWO_PROCESSES, TWO_WORKERS + BY_FEATURE])

    def test_an_override_of_store_fields_is_for_the_table(self):
        self.run_job()
        self.write_table("new.csv", [next(make_flowers(1, seed=2)) | {"depth": "?!"}])
        predict = ["-predict", "new.csv", "-output", "out.csv"]
        remedy = 'column { name: "depth" missing: "?!" }'
        self.refuse("", *predict, says=[remedy])
        self.singa("-conf", "job.conf", "-override", remedy + ' column { name: "id" role: kId }', *predict)
        self.assertRegex((self.folder / "out.csv").read_text(), r"^id,prediction.*\nF0,.*\n$")

    def test_epochs_validate_on_a_file_of_its_own(self):
        self.write_new_flowers()
        for old, new in [("validation_share: 0.25", ""), ("kTest", "kVal"), ("train_steps: 60", "epochs: 3")]:
            self.edit_job(old, new)
        self.run_job()
        self.assertEqual([r["step"] for r in self.validations()][-3:], [10, 20, 28])

    def test_ids_are_copied_in_front_of_the_predictions(self):
        self.edit_job('["id", ', "[")
        log = self.run_job()
        for line in ['numbers: "height", "width", "depth"', 'ids: "id"', 'ignored: "price", "days"']:
            self.assertIn(line, log)
        rows = list(make_flowers(4, seed=2))
        rows[1] |= {"id": "=1+1", "species": ""}
        rows[2] = dict.fromkeys(COLUMNS, "")
        self.write_table("new.csv", rows, COLUMNS[::-1])
        self.run_job("", "-predict", "new.csv", "-output", "out.csv")
        with open(self.folder / "out.csv", encoding="utf-8") as file:
            found = list(csv.reader(file))
        self.assertEqual(found[0], ["id", "prediction", *CLASSES])
        self.assertEqual([row[0] for row in found[1:]], ["F0", "'=1+1", "", "F3"])
        self.assertEqual(found[4][1], rows[3]["species"])

    def test_mistakes_in_the_job(self):
        for old, new, says in [
            ("num_output: -1", "num_output: 2", ["has 3 classes", "num_output: -1"]),
            ("include: kTest", "include: kVal", ["validation_share", "job.conf:8"]),
            ('label_column: "species"', "", ["label_column"]),
        ]:
            with self.subTest(new=new):
                self.write("job.conf", JOB.replace(old, new))
                self.refuse("", says=says)

    def test_refuses_classes_that_differ_in_case(self):
        rows = list(make_flowers(9, 1))
        self.write_table("flowers.csv", [*rows, rows[0] | {"species": "Aster"}])
        self.refuse("", says=['"Aster" and "aster" differ only in case', "class_name"])


class RegressionTest(TableTest):
    def setUp(self):
        super().setUp()
        self.write("job.conf", REGRESSION)

    def test_outputs_are_standardised_targets(self):
        self.run_job("train_steps: 200")
        self.assertLess(self.validations()[-1]["loss"], 1e-3)
        rows = list(make_flowers(6, 2))
        self.write_table("new.csv", rows, COLUMNS[::-1])
        output = """name: "out" type: kCSVOutput srclayers: "fc" include: kTest
            store_conf { path: "out.csv" }"""
        log = self.run_job(layers(output), "-test")
        self.assertLess(float(re.search(r"Loss = (\S+)", log)[1]), 1e-3)
        scaling = self.metadata(200)["target_scaling"]
        lines = (self.folder / "out.csv").read_text().splitlines()
        for row, line in zip(rows, lines, strict=True):
            for i, name in enumerate(["price", "days"]):
                wanted = (row[name] - scaling["mean"][i]) / scaling["deviation"][i]
                self.assertAlmostEqual(float(line.split(",")[i]), wanted, delta=0.05)

    def test_one_answer(self):
        whole_loss = layers('name: "loss" partition_dim: -1')
        self.assert_one_answer(
            "", [SIX_WORKERS, TWO_WORKERS + BY_FEATURE, TWO_PROCESSES + whole_loss]
        )

    def test_a_label_layer_gives_the_targets(self):
        self.run_job()
        self.edit_job('["fc", "data"]', '["fc", "y"]')
        for kind in ("kLabel", "kRNNLabel"):
            label = layers(f'name: "y" type: {kind} srclayers: "data"')
            self.run_job(label + workspace("one"))
            self.assertEqual(self.metrics("one"), self.metrics())

    def test_a_sequence_has_its_targets_at_the_last_step(self):
        self.edit_job("include: kTrain", "include: kTrain unroll_len: 3")
        self.edit_job('srclayers: "data"', 'srclayers: "gru"')
        last = "unroll_conn_type: kUnrollFirstToLast"
        net = layers(
            """name: "gru" type: kGRU srclayers: "data" unroll_len: 3
                gru_conf { dim_hidden: 8 }""",
            f'name: "fc" {last}',
        )
        self.write_table(
            "flowers.csv",
            [
                row | {"height": row["days"], "price": row["days"]}
                for row in make_flowers(92, 1)
            ],
        )
        self.run_job(net)
        self.assertLess(self.validations()[-1]["loss"], 0.1)

    def test_mistakes(self):
        self.edit_job("kEuclideanLoss", "kSoftmaxLoss")
        self.refuse("", says=['"loss" needs classes', "kEuclideanLoss"])
        self.write("job.conf", JOB.replace("kSoftmaxLoss", "kEuclideanLoss"))
        self.refuse("", says=['"sword lily" is not a number'])
        self.edit_job("num_output: -1", "num_output: 3")
        self.assertIn("no layer reads its labels", self.run_job("", "-check"))
