"""What -check advises for the link between processes."""

import re

from layouts.harness import TWO_PROCESSES, LayoutTest, merge_clusters
from layouts.test_planning import automatic

WIDE = automatic().replace("auto_partition: true", "")


class LinkAdviceTest(LayoutTest):
    def check(self, override: str) -> str:
        return self.singa("-conf", "job.conf", "-override", merge_clusters(override), "-check").stdout

    def advise(self, override: str) -> tuple[dict[str, float], str, str]:
        """The ms of each scheme, the one that suits, and its fields."""
        text = self.check(override)
        times = {name: float(ms) for name, ms in re.findall(r"^  (\w+) steps +(\S+) ms", text, re.MULTILINE)}
        self.assertEqual(list(times), ["synchronous", "partitioned", "local"])
        return times, *re.findall(r"(\w+) steps suit this job: write (.*)\.$", text, re.MULTILINE)[0]

    def test_one_process_gets_no_advice(self) -> None:
        self.assertNotIn("suit this job", self.check("cluster { nworkers_per_group: 2 nworkers_per_procs: 2 }"))

    def test_a_slower_link_moves_the_advice_and_its_fields_give_the_predicted_time(self) -> None:
        for net, gbps, expected in ("", 100, "synchronous"), (WIDE, 0.01, "partitioned"), (WIDE, 2e-6, "local"):
            with self.subTest(expected):
                job = net + f"cluster {{ link_gbps: {gbps} worker_gflops: 0.01 }}"
                times, scheme, fields = self.advise(job + TWO_PROCESSES)
                self.assertEqual(scheme, expected)
                advised = job.replace(WIDE, automatic()) if "auto_partition: true" in fields else job
                text = self.check(advised + re.findall(r"cluster \{.*?\}", fields)[0])
                self.assertIn(f"{expected} steps suit", text)
                if scheme != "local":
                    self.assertIn(f"Predicted time per step: {times[scheme]:.3f} ms", text)

    def test_local_steps_leave_a_round_twice_its_time(self) -> None:
        for groups in 2, 4:
            job = WIDE + f"cluster {{ nworker_groups: {groups} link_gbps: 0.0001 }}"
            times, _, fields = self.advise(job)
            self.assertIn(f"nworker_groups: {groups} nworkers_per_group: 1 ", fields)
            steps = int(re.findall(r"local_steps: (\d+)", fields)[0])
            values = sum(int(count.replace(",", ""))
                         for count in re.findall(r"^  \S+ +\([\d, ]+\) +([\d,]+)", self.check(job), re.MULTILINE))
            round_ms = 1e3 * (groups - 1) * values * (1 + 4 / 256) * 8 / 1e5
            self.assertTrue(1.99 <= steps * groups * times["local"] / round_ms <= 4, (steps, times, round_ms))

    def test_a_job_with_local_steps_on_a_fast_link_is_told_to_drop_them(self) -> None:
        link = "cluster { link_gbps: 100 worker_gflops: 0.01 }"
        times, scheme, fields = self.advise(link + "cluster { nworker_groups: 2 local_steps: 5 }")
        self.assertEqual(scheme, "synchronous")
        self.assertEqual(fields, "cluster { nworker_groups: 1 nworkers_per_group: 2 nservers_per_group: 2 }, "
                                 "without local_steps")
        self.assertEqual(times["synchronous"], self.advise(link + TWO_PROCESSES)[0]["synchronous"])

    def test_the_advice_undoes_what_stands_in_its_way(self) -> None:
        slow = WIDE + "cluster { link_gbps: 1e-6 worker_gflops: 0.01 bfloat16_wire: true }"
        self.assertRegex(self.advise(slow + TWO_PROCESSES)[2],
                         "without bfloat16_wire, and train for more than local_steps$")
        fast = "neuralnet { partition_dim: 1 } cluster { link_gbps: 100 worker_gflops: 0.01 }"
        self.assertIn("without auto_partition or partition_dim", self.advise(fast + TWO_PROCESSES)[2])
