"""Tables of mixed columns: their embeddings, and ONNX models that take them raw."""

import csv
import datetime
import json
import math
import random
import unicodedata

import numpy as np
from e2e.formats import read_tensors

from shipping.harness import TOLERANCE, ShippingTest

JOB = """\
epochs: 4 cluster { workspace: "ws" }
updater { type: kAdam learning_rate { type: kFixed base_lr: 0.01 } }
neuralnet {
  layer { name: "data" type: kCSVInput store_conf {
    path: "rows.csv" label_column: "label" batchsize: 20 shuffle: true OPTIONS } }
  layer { name: "hidden" type: kInnerProduct srclayers: "data"
    innerproduct_conf { num_output: 8 } }
  layer { name: "tanh" type: kSTanh srclayers: "hidden" }
  layer { name: "fc" type: kInnerProduct srclayers: "tanh"
    innerproduct_conf { num_output: -1 } }
  layer { name: "loss" type: kSoftmaxLoss srclayers: ["fc", "data"] }
}
"""
DTYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}


def make_rows(count, seed):
    """Only the town tells the label."""
    draws = random.Random(seed)
    for i in range(count):
        town = draws.randrange(80)
        day = datetime.date(2023, 1, 1) + datetime.timedelta(draws.randrange(700))
        yield {
            "id": f"R{seed}-{i}",
            "town": f"town {town}",
            "age": "" if i % 9 == 0 else round(draws.gauss(40, 10), 1),
            "plan": draws.choice(["basic", "Écume", "2", "NA"]),
            "joined": "" if i % 11 == 0 else day.isoformat(),
            "member": draws.choice(["yes", "no", "TRUE", ""]),
            "seen": 1_700_000_000 + draws.randrange(600),
            "label": "ab"[town % 2],
        }


def only(rows, *names):
    return [{name: row[name] for name in (*names, "label")} for row in rows]


def as_number(cell):
    return math.nan if cell == "" else float(cell)


class RawColumnsTest(ShippingTest):
    def write_rows(self, path, rows):
        with (self.folder / path).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)

    def train(self, rows, options=""):
        (self.folder / "job.conf").write_text(JOB.replace("OPTIONS", options))
        self.write_rows("rows.csv", rows)
        self.run_job()

    def predictions(self, rows):
        self.write_rows("new.csv", rows)
        table = self.predict("new.csv")
        return np.array([table.column("a"), table.column("b")], np.float32).T

    def assert_as_predict(self, rows):
        """Returns the type of each input."""
        wanted = self.predictions(rows)
        self.export_onnx()
        session = self.onnx_session()
        features = [name for name in rows[0] if name not in ("id", "label")]
        feed = {}
        for i, port in enumerate(session.get_inputs()):
            names = features[i : i + port.shape[1]]
            read = as_number if port.type in DTYPES else str
            cells = [[read(row[name]) for name in names] for row in rows]
            feed[port.name] = np.array(cells, DTYPES.get(port.type, object))
        for batch in (1, len(rows)):
            [found] = session.run(None, {k: v[-batch:] for k, v in feed.items()})
            np.testing.assert_allclose(found, wanted[-batch:], rtol=0, atol=TOLERANCE)
        self.assertGreater(np.ptp(wanted[:, 0]), 100 * TOLERANCE)
        return {port.name: port.type[7:-1] for port in session.get_inputs()}

    def metadata(self, key):
        return json.loads(self.onnx_session().get_modelmeta().custom_metadata_map[key])

    def test_each_feature_is_an_input(self):
        for options in ("", "number_bins: 6", "standardize: true missing_value: 3"):
            with self.subTest(options):
                self.train(list(make_rows(800, seed=1)), options)
                types = self.assert_as_predict(list(make_rows(60, seed=2)))
                self.assertEqual(list(types), self.metadata("input_names"))
                self.assertEqual(
                    list(
                        zip(
                            types,
                            types.values(),
                            self.metadata("input_types"),
                            strict=True,
                        )
                    ),
                    [
                        ("town", "string", "category"),
                        ("age", "float", "number"),
                        ("plan", "string", "category"),
                        ("joined", "string", "date"),
                        ("member", "string", "boolean"),
                        ("seen", "double", "number"),
                    ],
                )

    def test_spellings(self):
        rows = only(make_rows(400, seed=1), "town", "plan", "member")
        self.train(rows, 'column { name: "plan" missing: "unknown" }')
        plans = ["basic", " basic", "new", "", "null", "unknown", "2", "2.0", "Écume"]
        plans.append(unicodedata.normalize("NFD", "Écume"))
        answers = ["Yes", "NO", "t", "F", "True", "false", "1", "0", "y", "N", "", "NA"]
        self.assert_as_predict(
            [
                {"town": town, "plan": plan, "member": answer, "label": "a"}
                for town in ("town 1", "town 2", "nowhere", "")
                for plan in plans
                for answer in answers
            ]
        )
        versions = {s.domain: s.version for s in self.export_onnx().opset_import}
        self.assertEqual(versions, {"": 13, "ai.onnx.ml": 2})

    def test_spellings_and_marks_of_the_training_data(self):
        rows = only(make_rows(200, seed=1), "town", "age")
        for i, row in enumerate(rows):
            row["town"] = ["New  York", "10.00", "Oslo\u00a0", "Bern"][i % 4]
            row["label"] = "ab"[i % 4 == 3]
            row["age"] = row["age"] or -999
        self.train(rows, 'column { name: "age" missing: "-999" } column { name: "town" type: kCategory }')
        self.assert_as_predict(rows)
        self.edit_job('missing: "-999"', 'missing: "-5"')
        self.assert_as_predict([*rows, rows[0] | {"age": -5}])

    def test_dates_in_every_form(self):
        draws = random.Random(3)
        dates = [
            "%Y-%m-%d",
            "%Y/%m/%d",
            "%d.%m.%Y",
            "%d-%b-%y",
            "%B %d, %Y",
            "%d %b %Y",
        ]
        times = [
            "",
            "T%H:%M:%S",
            " %H:%M",
            " %H:%M:%S.%fZ",
            ", %I:%M %p",
            "T%H:%M:%S+05:30",
        ]
        times += [" %H:%M:%S-0030", " %I:%M:%S%p", " %H:%M UTC", " %I:%M %p UTC", " %I:%M %p +0100", "T%H:%M-08"]

        def rows(count, forms):
            for i in range(count):
                seconds = draws.randrange(-3 * 10**7, 2 * 10**9)
                time = datetime.datetime.fromtimestamp(seconds, datetime.UTC)
                clock = draws.choice(times)
                yield {
                    "any": time.strftime(draws.choice(forms) + clock),
                    "uk": time.strftime("%d/%m/%Y" + clock),
                    "us": f"{time.month}/{time.day}/{time:%y}",
                    "month": time.strftime("%Y-%m"),
                    "clock": "NA" if i % 7 == 0 else time.strftime("%H:%M:%S.%f"),
                    "label": "ab"[time.hour // 12],
                }

        self.train(list(rows(200, dates[:1])))
        types = self.assert_as_predict(list(rows(400, dates)))
        self.assertEqual(set(types.values()), {"string"})
        self.assertEqual(self.metadata("input_types"), ["date"] * 5)

    def test_numbers_alone_keep_one_input(self):
        rows = [{**row, "size": i % 13} for i, row in enumerate(make_rows(200, seed=1))]
        for row in rows:
            row["label"] = "ab"[row["size"] // 7]
        for names, options, element in (
            (["size"], "standardize: true", "float"),
            (["size", "age"], "", "float"),
            (["size", "age"], "standardize: true missing_value: 30", "float"),
            (["size", "age"], "number_bins: 4", "float"),
            (["size", "seen"], "standardize: true", "double"),
            (["size", "seen", "age"], "", "double"),
        ):
            with self.subTest(names=names, options=options):
                self.train(only(rows, *names), options)
                types = self.assert_as_predict(only(rows, *names))
                self.assertEqual(types, {"input": element})

    def test_inputs_have_names_of_their_own(self):
        rows = [
            {
                "output": row["plan"],
                "": row["age"],
                "input": row["town"],
                "label": row["label"],
            }
            for row in make_rows(400, seed=1)
        ]
        self.train(rows)
        self.assertEqual(
            list(self.assert_as_predict(rows)), ["output_2", "column2", "input"]
        )

    def test_an_embedding_learns_and_is_saved(self):
        self.train(only(make_rows(800, seed=1), "town"))
        rows = only(make_rows(100, seed=2), "town")
        wanted = self.predictions(rows)
        self.assertEqual(
            ["ab"[i] for i in wanted.argmax(1)], [row["label"] for row in rows]
        )
        self.run_job("", "-export", "model.safetensors")
        shape, values = read_tensors(self.folder / "model.safetensors")[
            "data_embedding_town"
        ]
        self.assertEqual(list(shape), [81, 16])
        self.assertLessEqual(max(map(abs, values[-16:])), 0.05)  # No row has this code.
        summary = self.singa("-conf", "job.conf", "-check", "-graph", "net.dot").stdout
        self.assertRegex(
            summary, r"data +\(embedding\) +\(20, 16\) +data_embedding_town"
        )
        self.assertIn("data: embedding", (self.folder / "net.dot").read_text())

    def test_a_test_input_of_another_name_shares_the_embedding(self):
        self.train(only(make_rows(800, seed=1), "town"))
        self.write_rows("new.csv", only(make_rows(100, seed=2), "town"))
        self.run_job("""test_freq: 1000 test_steps: -1 neuralnet {
            layer { name: "data" include: kTrain }
            layer { name: "hidden" include: kTrain }
            layer { name: "loss" include: kTrain }
            layer { name: "new" type: kCSVInput include: kTest
              store_conf { path: "new.csv" batchsize: 7 } }
            layer { name: "hidden" type: kInnerProduct include: kTest srclayers: "new"
              innerproduct_conf { num_output: 8 } }
            layer { name: "loss" type: kSoftmaxLoss include: kTest srclayers: ["fc", "new"] }
            }""")
        self.assertEqual(self.metrics()[-1]["accuracy"], 1)

    def test_asynchronous_groups_learn_an_embedding(self):
        self.train(only(make_rows(800, seed=1), "town"))
        for layout in ("nserver_groups: 1", "nworkers_per_procs: 2"):
            with self.subTest(layout):
                self.run_job(f"epochs: 20 cluster {{ nworker_groups: 2 {layout} }}")
                self.assertGreater(self.metrics()[-1]["accuracy"], 0.9)

    def test_every_layout_gives_one_answer(self):
        self.train(list(make_rows(800, seed=1)), "validation_share: 0.2")
        self.edit_job("kAdam", "kSGD")
        self.edit_job("base_lr: 0.01", "base_lr: 0.3")
        self.run_job("train_steps: 30")
        wanted = read_tensors(self.checkpoint(30))
        for net in (
            "",
            "partition_dim: 1",
            "partition_dim: -1",
            "auto_partition: true",
        ):
            for layout in ("nworkers_per_procs: 3", "nservers_per_group: 3"):
                with self.subTest(net=net, layout=layout):
                    self.run_job(f"""train_steps: 30 neuralnet {{ {net} }}
                        cluster {{ nworkers_per_group: 3 {layout} }}""")
                    found = read_tensors(self.checkpoint(30))
                    for name in ("data_embedding_town", "hidden_weight"):
                        np.testing.assert_allclose(
                            found[name][1], wanted[name][1], atol=1e-5
                        )
