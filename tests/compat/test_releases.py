"""Today's programs against what each release promised and stored."""

import pathlib
import re
import shutil

import cubeplan
import surface
from harness import BIN, CliTest, ROOT, rows_of, tiling_of

HERE = pathlib.Path(__file__).parent
RELEASES = sorted(path.parent for path in HERE.glob("*/promises.txt"))
# The tiling cells that the first release's tables lack.
LATER_CELLS = ("tuning_config", "last_wave_parts", "repack", "l2_bypass")


def answers_of(rows):
    return [(row["m_min"], row["m"], tiling_of(row), [row.get(cell, "") for cell in LATER_CELLS],
             row["predicted_us"]) for row in rows]


class ReleaseTest(CliTest):
    def releases(self):
        """Each release in turn, with a copy of its files in the test's folder."""
        self.assertTrue(RELEASES)
        for release in RELEASES:
            for log in self.folder.glob("store.db-*"):
                log.unlink()
            shutil.copytree(release, self.folder, dirs_exist_ok=True)
            yield release.name

    def assert_holds_the_records(self, store):
        listed = answers_of(self.table(f"store list --db {store}"))
        for plan in answers_of(rows_of(self.read("plans.csv"))):
            self.assertIn(plan, listed)
        [measured] = self.table(f"plan 512x1024x768 --chip 910B1 --db {store}")
        self.assertEqual((measured["time_kind"], measured["duration_us"], tiling_of(measured)),
                         ("measured", "12.5", tiling_of(rows_of(self.read("measured.csv"))[0])))
        # The keys must still find them.
        for question in rows_of(self.read("questions.csv")):
            flags = (f"--{name.replace('_', '-')}={cell}"
                     for name, cell in question.items() if cell)
            self.assertEqual(answers_of(self.table(f"lookup --db {store}", *flags)), answers_of(
                row for row in rows_of(self.read("plans.csv")) if row["id"] == question["id"]))

    def test_each_program_runs(self):
        address = self.serve()[1]
        for source in HERE.glob("*/program.cc"):
            self.cubeplan(address, program=BIN.parent / f"tests/bin/program_{source.parent.name}")

    def test_no_promise_is_broken(self):
        today = surface.promises(self)
        for release in self.releases():
            self.assertEqual(set(self.read("promises.txt").splitlines()) - today, set(), release)

    def test_a_breaking_change_to_the_proto_loses_a_promise(self):
        file = shutil.copytree(ROOT / "proto", self.folder / "proto") / "cubeplan/v1/service.proto"
        text = file.read_text()
        today = set(surface.of_proto())
        for old, new, breaks in (("trace_events = 2", "trace_events = 3", True),
                                 ("int64 trace_events", "double trace_events", True),
                                 ("(stream BatchResponse)", "(BatchResponse)", True),
                                 ("trace_events = 2;", "trace_events = 2; bool more = 3;", False)):
            file.write_text(text.replace(old, new))
            self.assertEqual(bool(today - set(surface.of_proto(self.folder / "proto"))), breaks)

    def test_the_store_opens_whole(self):
        for _ in self.releases():
            self.cubeplan("store check --db store.db")
            self.assert_holds_the_records("store.db")

    def test_its_jobs_keep_their_results_and_go_on(self):
        for _ in self.releases():
            server, address = self.serve("--db store.db")
            self.assertEqual(answers_of(self.table(f"jobs results 1 --server {address}")),
                             answers_of(rows_of(self.read("plans.csv"))))
            self.cubeplan(f"jobs watch 2 --server {address}")
            self.assertEqual(len(self.table(f"jobs results 2 --server {address}")), 6)
            server.terminate()
            server.wait()

    def test_the_snapshot_opens_whole(self):
        for release in self.releases():
            self.cubeplan(f"store merge plans.snapshot --db {release}.db")
            self.assert_holds_the_records(f"{release}.db")
            with cubeplan.Client(snapshot=self.folder / "plans.snapshot") as client:
                plan = client.plan(cubeplan.Query((8192,) * 3, chip="910B1", trans_b=True))
            self.assertEqual(str(plan.tiling.single_m),
                             rows_of(self.read("plans.csv"))[0]["single_m"])

    def test_the_calibration_still_takes_effect(self):
        for _ in self.releases():
            [shipped], [fitted] = (self.table(f"evaluate 16x256x512 --chip 910B1 {flags}")
                                   for flags in ("", "--calibration calibration.json"))
            self.assertGreater(float(fitted["predicted_us"]), float(shipped["predicted_us"]))

    def test_a_kit_is_still_read_back(self):
        for release in self.releases():
            if release != "0.1":  # It had none.
                self.assertEqual({row["duration_us"] for row in self.table("measure kit")},
                                 {"12.5"})

    def test_answers_change_only_with_the_versions(self):
        def versions(text):
            return tuple(map(int, re.search(r"rules (\d+), model (\d+)", text).groups()))

        today = versions(self.cubeplan("--version").stdout)
        for _ in self.releases():
            self.assertGreaterEqual(today, versions(self.read("version.txt")))
            if today == versions(self.read("version.txt")):
                self.assertEqual(answers_of(self.table("tune questions.csv")),
                                 answers_of(rows_of(self.read("plans.csv"))),
                                 "raise a number in domain/versions.cc")
