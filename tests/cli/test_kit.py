"""measure with its built-in runners, against stand-ins for torch, torch_npu and a card."""

import json
import pathlib
import re
import signal
import subprocess
import sys

from harness import CliTest, HOSTILE_IDS, csv_of, rows_of, tiling_of
from stand_in_kit import write_results
from test_measure import is_running

STAND_INS = pathlib.Path(__file__).parent / "stand_ins"
V3 = "--chip 910B3 --kernel matmul_v3"


def shapes(*sizes_of_m, **cells):
    return csv_of([{"id": f"m{m}", "m": m, "n": 256, "k": 384, **cells} for m in sizes_of_m])


def entry_us(row):
    """What the stand-in card takes for the row's tiling, if a bank gives it that."""
    m, n, k = (int(row["base_" + axis]) // 16 for axis in "mnk")
    return 60 + (m + 3 * n + 7 * k) % 31


class KitTest(CliTest):
    def setUp(self):
        super().setUp()
        (self.folder / "bin").mkdir()
        (self.folder / "bin" / "python3").symlink_to(sys.executable)
        self.env.update(PATH=f"{self.folder}/bin:{self.env['PATH']}", PYTHONPATH=str(STAND_INS),
                        ASCEND_HOME_PATH="stand-in", OPENBLAS_NUM_THREADS="1",
                        STAND_IN_CARD=str(self.folder / "card.json"))
        self.card()

    def card(self, faults=(), **more):
        self.write("card.json", json.dumps({"faults": dict(faults), **more}))

    def launches(self):
        return len(self.read("launches").split())

    def run_kit(self, *words, code=0):
        done = subprocess.run([sys.executable, "kit/run.py", *words], cwd=self.folder,
                              env=self.env, text=True, capture_output=True, timeout=300)
        failures = [line for path in self.folder.glob("kit/*.tsv")
                    for line in path.read_text().splitlines() if line.startswith("fail")]
        self.assertEqual(done.returncode, code, (done.stderr, failures))
        return done.stderr

    def fake_results(self, time_of, device="Ascend910B3\t20\t\tcard"):
        """Writes what a card would have, with no runner."""
        write_results(self.folder / "kit", time_of, device)
        return "kit/results.tsv"

    def assertNear(self, text, value):
        self.assertAlmostEqual(float(text), value, delta=0.003 * value)


class StockRunnerTest(KitTest):
    def test_eleven_shapes_take_under_twenty_launches_and_each_tiling_gets_its_own_time(self):
        result = self.cubeplan(f"measure - {V3} --format csv", stdin=shapes(*range(784, 960, 16)))
        rows = rows_of(result.stdout)
        self.assertEqual(len(rows), 11)
        self.assertLess(self.launches(), 20)
        for row in rows:
            self.assertNear(row["default_us"], 100)
            self.assertNear(row["duration_us"], entry_us(row))
            self.assertEqual(row["mac_us"], "4.5")
            self.assertIn("stand-in", row["message"])
        self.assertIn("a stand-in's, not a card's", result.stderr)
        self.assertEqual(self.table("store list --measurements"), [])
        self.assertEqual(list(self.folder.glob(".cache/cubeplan/kits/*")), [])

    def test_every_operator_is_called_rightly(self):
        int8 = {"a_dtype": "int8"}
        problems = [
            {"m": 800, "trans_a": 1, "trans_b": 1, "bias": 1},
            {"m": 800, "a_dtype": "bf16", "bias": 1, "cache": "warm"},
            {"m": 800, "a_dtype": "hf32"}, {"m": 800, "c_dtype": "fp32", "cann": "9.1"},
            {"m": 800, "epilogue": "relu", "lda": 200, "ldc": 100},
            {"m": 800, "epilogue": "add"}, {"batch": 3, "trans_b": 1, "bias": 1},
            int8, {**int8, "c_dtype": "int8", "quant": "channel", "bias": 1},
            {**int8, "c_dtype": "fp16", "quant": "tensor", "b_format": "NZ"},
            {**int8, "c_dtype": "bf16", "quant": "token", "bias": 1, "bias_dtype": "fp32",
             "batch": 2},
            {"a_dtype": "int4", "c_dtype": "fp16", "quant": "channel"},
            {"a_dtype": "bf16", "b_dtype": "int8", "trans_b": 1, "bias": 1},
            {"a_dtype": "fp16", "b_dtype": "int4", "scale_group": 64},
            {"groups": 4, "group_rows": "9 0 20 3", "a_dtype": "bf16", "bias": 1},
            {**int8, "groups": 4, "active_groups": 3, "c_dtype": "bf16", "quant": "token"},
            {**int8, "groups": 2, "c_dtype": "int8", "quant": "channel"}]
        table = csv_of([{"m": 40, "n": 32 + 16 * i, "k": 192, **problem}
                        for i, problem in enumerate(problems)])
        self.cubeplan("measure - --chip 910B3 --kernel stock --top 1 --emit kit", stdin=table)
        self.run_kit()
        rows = self.table("measure kit")
        self.assertEqual([row["status"] for row in rows], ["ok"] * len(problems))
        # The cast of a bias is not the matmul's time, but the ReLU of a row that asks for it is.
        for row, time_us in zip(rows, [100, 50, 100, 100, 111]):
            self.assertNear(row["default_us"], time_us)

    def test_a_hint_reaches_the_operator_unless_torch_npu_drops_it(self):
        words = ("measure 512x256x128 --chip 910B3 --kernel grouped_matmul --groups 2 --dtype int8 "
                 "--c-dtype bf16 --quant token --b-format NZ --tuning-config 256")
        [row] = self.table(words)
        self.assertEqual(row["tuning_config"], "256")
        self.assertNear(row["duration_us"], 80)
        self.card({512: "old CANN"})
        self.assertIn("dropped the hint", self.cubeplan(words).stdout)

    def test_problems_that_share_a_key_never_share_a_bank(self):
        table = csv_of([{"m": m, "n": 256, "k": 384, "base_m": base, "base_n": 64}
                        for m, base in ((801, 64), (802, 128))])
        self.cubeplan(f"measure - {V3} --top 2 --emit kit", stdin=table)
        banks = list(self.folder.glob("kit/banks/*/*/unified_bank/*"))
        self.assertGreater(len(banks), 3)
        for bank in banks:
            self.assertEqual(len(bank.read_text().splitlines()), 1)

    def test_a_time_that_is_not_the_tilings_is_refused(self):
        causes = {"other operator": "ran MatMulV2 in place of MatMulV3",
                  "transposes": "also ran Transpose", "wrong": "C is wrong in 1 elements",
                  "low clock": "800 MHz of its 1800", "too fast": "far below the bound"}
        faults = dict(zip(range(784, 999, 16), [*causes, "no bank with an entry", "cold start",
                                                "silent", "vendor's bank"]))
        self.card(faults)
        result = self.cubeplan(f"measure - {V3} --top 2 --format csv", stdin=shapes(*faults),
                               code=1)
        *refused, no_bank, cold_start, silent, _ = rows_of(result.stdout)
        for row, cause in zip(refused, causes.values()):
            self.assertEqual((row["status"], row["duration_us"]), ("error", ""))
            self.assertIn(cause, row["message"])
        self.assertEqual(no_bank["duration_us"], no_bank["default_us"])
        self.assertNear(cold_start["default_us"], 100)
        self.assertIn("log does not say", silent["message"])
        for said in ("did not find the bank's entry", "from the vendor's own bank"):
            self.assertIn(said, " ".join(result.stderr.split()))

    def test_a_crash_a_fault_or_a_hang_costs_one_case(self):
        self.card({784: "crash", 800: "exception", 816: "hang"})
        self.cubeplan("measure - --chip 910B3 --kernel stock --top 1 --timeout 3 --emit kit",
                      stdin=shapes(784, 800, 816, 832, epilogue="relu"))
        self.run_kit(code=1)
        *failed, last = self.table("measure kit", code=1)
        for row, cause in zip(failed, ("signal 11", "AI Core", "timeout of 3 s")):
            self.assertIn(cause, row["message"])
        self.assertNear(last["duration_us"], 111)
        self.assertFalse(is_running(int(self.read("hanging"))))

    def test_after_a_hung_card_the_same_command_goes_on(self):
        self.card({800: "hang the card"})
        words = "measure - --chip 910B3 --kernel stock --timeout 2 --format csv"
        table = shapes(784, 800, 816, epilogue="relu")
        self.refuses(words, "npu-smi", "goes on where it stopped", stdin=table)
        (self.folder / "card_is_hung").unlink()
        [results] = self.folder.glob(".cache/cubeplan/kits/*/results.tsv")
        self.assertEqual(results.read_text().count("\ntime\t0\t"), 1)
        rows = rows_of(self.cubeplan(words, stdin=table, code=1).stdout)
        self.assertEqual([row["status"] for row in rows], ["ok", "error", "ok"])

    def test_ctrl_c_ends_the_runner_and_blames_no_case(self):
        self.card({800: "hang"})
        words = f"measure {self.write('in.csv', shapes(784, 800, epilogue='relu'))} --chip 910B3"
        process = self.start(words, "--kernel", "stock")
        self.wait_until(lambda: (self.folder / "hanging").exists() and self.read("hanging"))
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(30), -signal.SIGINT)
        self.assertFalse(is_running(int(self.read("hanging"))))
        self.card()
        self.assertEqual(len(self.table(words, "--kernel", "stock")), 2)

    def test_what_is_missing_is_named(self):
        words = f"measure 800x256x384 {V3} --top 1 -o out.csv"
        self.card(name="Ascend910B4")
        self.refuses(words, "the card is an Ascend910B4")
        self.card(name="none")
        self.refuses(words, "a card (torch.npu.is_available() is false")
        del self.env["ASCEND_HOME_PATH"], self.env["PYTHONPATH"]
        self.refuses(words, "CANN (ASCEND_HOME_PATH is not set", "torch_npu for", "--emit DIR")
        self.env["PATH"] = str(self.folder)
        self.refuses(words, "python3: not found")
        self.assertEqual(list(self.folder.glob(".cache/cubeplan/kits/*")), [])
        self.assertFalse((self.folder / "out.csv").exists())

    def test_a_row_with_no_runner_says_so(self):
        for words, cause in (("--chip 910B3 --kernel catlass", "has the kernel catlass"),
                             ("--chip 950PR_9589 --kernel stock --dtype fp8_e4m3", "no tensors")):
            [row] = self.table(f"measure 256x256x256 {words}", code=1)
            self.assertIn(cause, row["message"])


class EmitTest(KitTest):
    def test_results_from_a_card_are_judged_and_stored_and_ids_stay_text(self):
        table = csv_of([{"id": text, "m": 784 + 16 * i, "n": 256, "k": 384, "mine": i}
                        for i, text in enumerate(HOSTILE_IDS)])
        self.cubeplan(f"measure - {V3} --emit kit", stdin=table)
        self.fake_results(lambda case: 100 if case["kit_role"] else entry_us(case))
        rows = self.table("measure kit")
        self.assertEqual([row["mine"] for row in rows], [str(i) for i in range(len(rows))])
        self.assertEqual([row["id"].lstrip("'") for row in rows],
                         [text.lstrip("'") for text in HOSTILE_IDS])
        self.assertNotIn("kit_case", rows[0])
        [plan] = self.table(f"plan 784x256x384 {V3}")
        self.assertEqual((tiling_of(plan), plan["time_kind"], float(plan["duration_us"])),
                         (tiling_of(rows[0]), "measured", entry_us(plan)))
        for path in self.folder.glob("kit/**/*.*"):
            self.assertEqual("taken" in path.read_text().replace("was taken", ""),
                             path.name == "cases.csv", path)

    def test_a_default_that_may_be_another_tiling_stores_nothing_if_it_wins(self):
        self.cubeplan(f"measure 784x256x384 {V3} --emit kit")
        path = self.fake_results(lambda case: 50 if case["kit_role"] else 90)
        self.write(path, self.read(path) + "unsure\t0\tit ran on 3 cores\n")
        [row] = self.table("measure kit")
        self.assertEqual(row["default_us"], "50")
        self.assertEqual(self.table("store list --measurements"), [])

    def test_the_clock_is_judged_by_the_real_card_or_by_the_flag(self):
        for flags, mhz, code in (("910B4", 1500, 1), ("910B4", 1650, 0),
                                 ("910B4 --clock-mhz 1500", 1500, 0)):
            self.cubeplan(f"measure 784x256x384 --kernel matmul_v3 --emit kit --chip {flags}")
            path = self.fake_results(lambda case: 90, device="Ascend910B4\t20\t\tcard")
            self.write(path, self.read(path).replace("\t90\t", f"\t90\t{mhz}"))
            [row] = self.table("measure kit", code=code)
            self.assertEqual("--clock-mhz" in row["message"], code == 1)
            (self.folder / path).unlink()

    def test_a_time_in_which_memory_cannot_deliver_the_operands_is_refused(self):
        self.cubeplan(f"measure 16x32768x8192 {V3} --emit kit")
        self.fake_results(lambda case: 0.2 * float(case["bound_us"]))
        [row] = self.table("measure kit", code=1)
        self.assertIn("do not fit L2", row["message"])

    def test_results_that_do_not_belong_are_refused(self):
        self.cubeplan(f"measure 784x256x384 {V3} --emit kit")
        self.refuses("measure kit", "results.tsv is not there")
        self.fake_results(lambda case: 90, device="Ascend910B1\t24\t\tcard")
        self.refuses("measure kit", "Ascend910B1", "the kit is for Ascend910B3")
        whole = self.read(self.fake_results(lambda case: 90))
        self.refuses(f"measure 800x256x384 {V3} --emit kit", "another kit")
        self.refuses(f"measure 800x256x384 {V3} --emit bin", "is no kit")
        for text, cause in ((whole.replace("kit\t", "kit\tf"), "another kit"),
                            ("", "no `kit` line"),
                            (whole.replace("\t90", "\t9o"), "line 4"),
                            (whole.replace("\t", ","), "with its tabs"),
                            (whole + "time\t0\t90\t\n", "no `start`")):
            self.write("kit/results.tsv", text)
            self.refuses("measure kit", cause)
        # Half a line is not half a time, and a problem waits for all its candidates.
        self.write("kit/results.tsv", whole[:-3])
        [row] = self.table("measure kit", code=1)
        self.assertIn("2 of its 3 runs", row["message"])
        self.run_kit()
        self.assertEqual(self.launches(), 1)
        self.write("kit/results.tsv", self.read("kit/results.tsv").strip())
        self.assertNotIn("\t9\n", self.read("kit/results.tsv"))
        self.assertEqual(self.table("measure kit")[0]["status"], "ok")

    def test_a_table_of_cases_that_lost_a_column_is_refused(self):
        self.cubeplan(f"measure 784x256x384 {V3} --emit kit")
        self.fake_results(lambda case: 90)
        cases = rows_of(self.read("kit/cases.csv"))
        for lost, cause in (("kit_role", "no column kit_role"), ("template", "is missing"),
                            ("base_k", "is missing")):
            self.write("kit/cases.csv", csv_of(
                [{name: cell for name, cell in case.items() if name != lost} for case in cases]))
            self.refuses("measure kit", cause)

    def test_a_case_that_twice_took_the_machine_down_is_given_up(self):
        self.cubeplan("measure - --chip 910B3 --kernel stock --emit kit",
                      stdin=shapes(784, 800, epilogue="relu"))
        kit_id = json.loads(self.read("kit/kit.json"))["id"]
        self.write("kit/results.tsv", f"kit\t{kit_id}\nstart\t0\nstart\t1\nstart\t1\n")
        self.run_kit(code=1)
        first, second = self.table("measure kit", code=1)
        self.assertEqual(first["status"], "ok")
        self.assertIn("went down twice", second["message"])

    def test_bad_usage_is_named(self):
        self.refuses("measure --chip 910B3", "a FILE or --suite")
        self.refuses("measure 8x8x8 --suite --chip 910B3", "excludes")
        self.refuses("measure 8x8x8 --chip 910B3 --emit kit --run true", "excludes")
        self.refuses("measure 8x8x8 --chip 910B3 --emit kit -o out.csv", "takes no -o")
        self.refuses("measure --suite --chip 910B3 --base-m 64", "takes no --base-m")
        self.assertIn("empty", self.cubeplan("measure 8x8x8 --chip 910B3 --run", "", code=2).stderr)


class OwnKernelTest(KitTest):
    # Stands in for the project on a card: it has times, and crashes on the cases in `bad`.
    RUN = """#!/bin/sh
echo $$ >>launches
printf 'device\\tAscend910B3\\t20\\t\\tstand-in\\n' >>"$2"
for n in $(echo "$4" | tr , ' '); do
  printf 'start\\t%s\\n' $n >>"$2"
  grep -qx $n bad && { echo "it all went wrong"; kill -ABRT $$; }
  printf 'time\\t%s\\t%s\\t\\n' $n $((100 - n)) >>"$2"
done
"""

    def emit(self, bad, *sizes_of_m):
        self.cubeplan("measure - --chip 910B3 --emit kit", stdin=shapes(*sizes_of_m))
        self.write("kit/kernel/run", self.RUN)
        (self.folder / "kit/kernel/run").chmod(0o644)
        self.write("bad", "".join(f"{case}\n" for case in bad))
        return rows_of(self.read("kit/cases.csv"))

    def test_all_cases_share_a_process_and_a_crash_costs_one(self):
        cases = self.emit([1], *range(784, 960, 16))
        self.run_kit(code=1)
        self.assertEqual(self.launches(), 4)
        result = self.cubeplan("measure kit --format csv")
        self.assertIn("signal 6: it all went wrong", result.stderr)
        last = rows_of(result.stdout)[-1]
        self.assertEqual((tiling_of(last), int(last["duration_us"])),
                         (tiling_of(cases[-1]), 101 - len(cases)))

    def test_a_problem_whose_cases_all_crash_is_not_blamed_on_the_card(self):
        cases = self.emit([], 784, 800, 816, 832)
        bad = [case["kit_case"] for case in cases if case["id"] == "m784"]
        self.assertGreater(len(bad), 3)
        self.write("bad", "\n".join(bad) + "\n")
        self.run_kit(code=1)
        self.assertEqual([row["status"] for row in self.table("measure kit", code=1)],
                         ["error", "ok", "ok", "ok"])

    def test_a_project_that_is_built_gets_no_time_to_compile(self):
        self.emit([1], 784, 800)
        self.write("kit/kernel/run", self.RUN.replace("echo $$", "[ -f launches ] && sleep 99\n:"))
        self.assertIn("timeout of 0.6 s", self.run_kit("--timeout", "0.3", code=2))

    def test_a_card_on_which_everything_crashes_is_not_blamed_on_the_cases(self):
        self.emit(range(1, 100), 784, 800)
        self.assertIn("npu-smi", self.run_kit(code=2))
        self.write("bad", "")
        self.run_kit(code=1)
        self.assertEqual(self.read("kit/results.tsv").count("\nfail"), 1)

    def test_the_project_names_what_is_missing(self):
        del self.env["ASCEND_HOME_PATH"]
        self.refuses("measure 64x64x64 --chip 910B3", "CANN is missing", "nothing was timed")

    def test_the_project_numbers_its_cases_as_the_kit_does(self):
        table = csv_of([{"id": kernel, "kernel": kernel, "m": 800, "n": 40, "k": 64}
                        for kernel in ("matmul_v3", "generated", "catlass", "matmul_api")])
        self.cubeplan("measure - --chip 910B3 --top 1 --emit kit", stdin=table, code=1)
        ids = re.findall(r'c\.number = (\d+);.*?c\.id = "(\w+)"',
                         self.read("kit/kernel/host/cases.cpp"), re.DOTALL)
        self.assertEqual(ids, [(case["kit_case"], case["id"])
                               for case in rows_of(self.read("kit/cases.csv"))
                               if case["id"] != "matmul_v3"])


class SuiteTest(KitTest):
    def test_its_table_leaves_out_what_failed_and_is_not_stored(self):
        self.cubeplan(f"measure --suite {V3} --suite-size 12 --dtype bf16 --emit kit")
        cases = rows_of(self.read("kit/cases.csv"))
        self.assertEqual({(case["kernel"], case["a_dtype"]) for case in cases},
                         {("matmul_v3", "bf16")})
        path = self.fake_results(lambda case: 1.25 * float(case["predicted_us"]))
        self.write(path, self.read(path) + "fail\t3\tit ran MatMulV2\nunsure\t5\tno log\n")
        result = self.cubeplan("measure kit -o timings.csv")
        self.assertIn("10 of 12 cases", result.stderr)
        self.assertEqual(self.table("store list --measurements"), [])
        for row in rows_of(self.read("timings.csv")):
            self.assertNear(row["duration_us"], 1.25 * float(row["predicted_us"]))
            self.assertEqual(row["runs"], "3")
        self.assertIn("the fit is better", self.cubeplan("calibrate timings.csv --folds 0").stderr)
