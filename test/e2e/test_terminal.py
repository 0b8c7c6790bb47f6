"""What a person sees when standard error is a terminal."""

import contextlib
import os
import pty
import subprocess

from e2e.harness import SINGA, TIME_LIMIT_S, SingaTest

PREFIX = r"[IWE]\d{4} [\d:.]{15} +\d+ \S+:\d+\] "


class TerminalTest(SingaTest):
    def screen_of(self, *arguments, status=0):
        """The lines that stay on the screen."""
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        process = self.start_job("", *arguments, stderr=terminal)
        os.close(terminal)
        output = b""
        with contextlib.suppress(OSError):  # The end of a terminal's output.
            while chunk := os.read(screen, 4096):
                output += chunk
        self.assertEqual(process.wait(), status)
        return [line.rpartition("\r")[2] for line in output.decode().split("\r\n")[:-1]]

    def paste(self, line):
        """Runs the command of `line` in a shell, and returns its output."""
        label, command = line.split(" ", 1)
        self.assertEqual(label, "Next:")
        return subprocess.check_output(
            command,
            shell=True,
            cwd=self.folder,
            text=True,
            stderr=subprocess.DEVNULL,
            timeout=TIME_LIMIT_S,
        )

    def test_lines_are_clean_and_log_files_keep_the_prefix(self):
        (self.folder / "singa.conf").write_text('log_dir: "logs"')
        self.edit_job("train_steps: 24", "train_steps: 24 id: 1")
        lines = self.screen_of("-singa_conf", "singa.conf")
        self.assertNotRegex("\n".join(lines), PREFIX)
        self.assertIn(
            "warning: job.conf:1: id has no effect and can be removed.", lines
        )
        self.assertIn("Test @ step 24", lines)
        [file] = self.folder.glob("logs/*-small-error-*")
        self.assertRegex(file.read_text(), PREFIX + "Test @ step 24")
        self.assertRegex(
            file.read_text(), PREFIX + r"Worker \(group = 0, id = 0\) stops"
        )

    def test_a_failure_ends_with_its_error(self):
        self.edit_job("test.bin", "lost.bin")
        self.assertRegex(self.screen_of(status=2)[-1], "^singa: error: .*lost.bin")

    def test_a_run_ends_with_its_model_and_a_command_that_works(self):
        (self.folder / "test.bin").rename(self.folder / "it's $new *.bin")
        self.edit_job("test.bin", "it's $new *.bin")
        for layout in ("", "nworkers_per_group: 2 nservers_per_group: 2"):
            with self.subTest(layout):
                self.edit_job("cluster {", "cluster { " + layout)
                *_, model, command = self.screen_of()
                self.assertEqual(model, "The model is ws/checkpoint/step24.safetensors")
                self.assertIn(f"{SINGA} -conf job.conf -predict", command)
                self.paste(command)
                predictions = self.folder / "predictions.csv"
                self.assertEqual(len(predictions.read_text().splitlines()), 24)
                predictions.unlink()

    def test_the_command_names_a_model_that_the_job_file_would_not_find(self):
        self.edit_job(
            "train_steps: 24",
            'early_stopping {} checkpoint_path: "old" train_steps: 24',
        )
        self.run_job('checkpoint_path: [] cluster { workspace: "one" }')
        self.checkpoint(5, "one").rename(self.folder / "old")
        *_, model, command = self.screen_of()
        self.assertEqual(model, "The model is ws/checkpoint/best.safetensors")
        self.assertIn("-model ws/checkpoint/best.safetensors -predict", command)
        self.paste(command)

    def test_a_model_of_a_text_generates(self):
        (self.folder / "text.txt").write_text("abcde" * 80)
        (self.folder / "job.conf").write_text("""epochs: 1
            updater { type: kSGD learning_rate { type: kFixed } }
            neuralnet { unroll_len: 5
              layer { name: "data" type: kCharRNN
                char_rnn_conf { path: "text.txt" batchsize: 4 unroll_len: 5 } }
              layer { name: "hot" type: kOneHot srclayers: "data" }
              layer { name: "fc" type: kInnerProduct srclayers: "hot"
                innerproduct_conf { num_output: 5 } }
              layer { name: "loss" type: kSoftmaxLoss srclayers: ["fc", "data"] } }""")
        self.assertRegex(self.paste(self.screen_of()[-1]), "^[a-e]{200}")
