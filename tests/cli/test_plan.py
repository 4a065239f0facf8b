"""The commands about one shape, and what every command owes its user."""

import json
import re

from harness import CliTest, csv_of, tiling_of

SHAPE = "512x1024x768 --chip 910B1"


class PlanTest(CliTest):
    def test_text_fits_one_screen_and_has_every_part(self):
        text = self.cubeplan("plan 8192x8192x8192 --dtype fp16 --trans-b --chip 910B1").stdout
        self.assertLessEqual(len(text.splitlines()), 24, text)
        self.assertLessEqual(max(map(len, text.splitlines())), 80, text)
        for part in ("usedCoreNum singleCoreM baseK depthA1 stepKb dbL0C L0A L0B L0C L1 Scalar "
                     "MTE2 MTE1 Cube FixPipe emulated Bottleneck Baseline Bound").split():
            self.assertIn(part, text)

    def test_json_and_csv_give_the_same_plan(self):
        [row] = self.table(f"plan {SHAPE}")
        [same] = json.loads(self.cubeplan(f"plan {SHAPE} --format json").stdout)
        self.assertEqual(tiling_of(row), list(map(str, tiling_of(same))))
        self.assertEqual(float(row["predicted_us"]), same["predicted_us"])
        self.assertLessEqual(same["bound_us"], same["predicted_us"])

    def test_every_process_gets_the_same_tiling_and_the_second_a_hit(self):
        self.refuses(f"lookup {SHAPE}", "no stored plan", code=3)
        rows = [self.table(f"{command} {SHAPE}")[0] for command in
                ("plan", "plan", "lookup", "plan --db other.db --threads 1")]
        self.assertEqual([row["from_store"] for row in rows], ["0", "1", "1", "0"])
        for row in rows:
            self.assertEqual(tiling_of(row), tiling_of(rows[0]))

    def test_an_unusable_default_store_costs_one_warning(self):
        # A file in the folder's place stops root too, which permissions do not.
        for home in (self.folder / self.write("file", ""), None):
            self.env.pop("HOME")
            if home:
                self.env["HOME"] = str(home)
            result = self.cubeplan(f"plan {SHAPE}")
            self.assertIn("baseM", result.stdout)
            self.assertRegex(result.stderr, r"\Acubeplan: warning: .*\n\Z")

    def test_a_named_store_that_fails_is_an_error_and_stays_untouched(self):
        self.write("notes.db", "These are my notes, and no database.\n" * 200)
        self.refuses(f"plan {SHAPE} --db notes.db", "notes.db", code=4)
        self.assertEqual(self.read("notes.db"), "These are my notes, and no database.\n" * 200)

    def test_flags_pin_cells_and_constrain(self):
        [row] = self.table(f"plan {SHAPE} --base-m 32 --template norm --max-cores 5 --bias "
                           "--unit-flag=0")
        self.assertEqual((row["base_m"], row["template"], row["bias"], row["unit_flag"]),
                         ("32", "norm", "1", "0"))
        self.assertLessEqual(int(row["cores"]), 5)

    def test_impossible_pins_name_the_rule_and_the_pins(self):
        text = self.cubeplan(f"plan {SHAPE} --base-m 256 --base-n 256", code=1).stdout
        self.assertIn("l0c-fit", text)
        self.assertIn("base_m", text)

    def test_top_gives_different_legal_tilings(self):
        rows = self.table(f"plan {SHAPE} --top 3")
        self.assertEqual([row["rank"] for row in rows], ["1", "2", "3"])
        self.assertEqual(len({tuple(tiling_of(row)) for row in rows}), 3)
        self.assertEqual({row["status"] for row in rows}, {"ok"})

    def test_improve_takes_the_given_tiling_as_the_baseline(self):
        given = f"{SHAPE} --base-m 16 --base-n 16 --base-k 16"
        [before] = self.table(f"evaluate {given}")
        [after] = self.table(f"plan {given} --improve")
        self.assertEqual(after["baseline_us"], before["predicted_us"])
        self.assertLess(float(after["predicted_us"]), float(before["predicted_us"]))

    def test_a_deadline_gives_a_legal_plan_that_is_marked_and_not_stored(self):
        shape = "3000x5000x7000 --chip 910B1 --effort exhaustive"
        [row] = self.table(f"plan {shape} --deadline 0.001")
        self.assertEqual(row["status"], "ok")
        self.assertIn("cut", row["message"])
        self.refuses(f"lookup {shape}", code=3)

    def test_a_range_is_covered_and_expands_to_legal_rows(self):
        shape = "1:200x1024x768 --chip 910B1"
        intervals = self.table(f"plan {shape}")
        covered = [m for row in intervals for m in range(int(row["m_min"]), int(row["m_max"]) + 1)]
        self.assertEqual(covered, list(range(1, 201)))
        rows = self.table(f"plan {shape} --expand")
        self.assertEqual([int(row["m"]) for row in rows], covered)
        self.assertEqual({(row["status"], row["m_min"]) for row in rows}, {("ok", "")})
        [found] = self.table("lookup 77x1024x768 --chip 910B1")
        self.assertEqual(tiling_of(found), tiling_of(rows[76]))

    def test_a_range_keeps_an_lda_that_equals_its_largest_m(self):
        rest = "x512x512 --chip 910B1 --effort fast --trans-a"
        self.cubeplan(f"plan 1:256{rest} --lda 256")
        for m in (100, 256):
            self.assertEqual(self.table(f"lookup {m}{rest} --lda 256")[0]["lda"], "256")
        self.cubeplan(f"lookup 100{rest}", code=3)
        self.cubeplan(f"plan 256{rest} --lda 256 --kernel matmul_v3")
        self.refuses(f"plan 1:256{rest} --lda 256 --kernel matmul_v3", "dense tensors")

    def test_explain_climbs_to_the_plan_and_writes_a_trace(self):
        text = self.cubeplan(f"explain {SHAPE} --trace trace.json").stdout
        for part in ("Ladder", "Limit", "Outside the tiling", "NZ"):
            self.assertIn(part, text)
        self.assertIn("MTE2", json.dumps(json.loads(self.read("trace.json"))["traceEvents"]))
        rows = self.table(f"explain {SHAPE}")
        rungs = [row for row in rows if row["part"] == "rung"]
        self.assertEqual(rungs[0]["cores"], "1")
        self.assertEqual(tiling_of(rungs[-1]), tiling_of(rows[0]))

    def test_explain_lists_terms_that_sum_to_the_time(self):
        for effort in ("fast", "normal"):
            rows = self.table(f"explain {SHAPE} --terms --effort {effort}")
            terms = {row["change"]: float(row["predicted_us"])
                     for row in rows if row["part"] == "term"}
            self.assertEqual("estimate_error" in terms, effort == "fast")
            self.assertAlmostEqual(sum(terms.values()) / float(rows[0]["predicted_us"]), 1, 4)
        self.assertNotIn("copy_in", self.cubeplan(f"explain {SHAPE}").stdout)
        text = self.cubeplan(f"explain {SHAPE} --terms").stdout
        self.assertRegex(text, r"copy_in +[\d.]+ +\d+%")

    def test_explain_times_the_ways_out_where_no_tiling_is_legal(self):
        text = self.cubeplan("explain 128x128x65536 --chip 910B1", code=1).stdout
        self.assertRegex(text, r"helps +.*NZ.*: [\d.]+ us \(")

    def test_verify_passes_a_plan_and_never_an_illegal_tiling(self):
        [plan] = self.table("plan 8x8x8 --dtype fp32 --chip 910B3")
        rows = self.table("verify -", stdin=csv_of([plan, {**plan, "base_k": 3}]), code=1)
        self.assertEqual([(row["status"], row["verified"]) for row in rows],
                         [("ok", "1"), ("illegal", "0")])


class ExpandTest(CliTest):
    def test_each_m_that_loses_to_the_baseline_says_so(self):
        rows = self.table("plan 1:64x1024x1024 --chip 910B1 --effort fast --cores 4 --expand")
        slower = [float(row["predicted_us"]) > 1.03 * float(row["baseline_us"]) for row in rows]
        self.assertTrue(any(slower))
        self.assertEqual(["slower than the baseline" in row["message"] for row in rows], slower)


class UsageTest(CliTest):
    def commands(self, words=""):
        """Every command that the help lists, with its own help."""
        text = self.cubeplan(f"{words} --help").stdout
        yield words, text
        listed = text.partition("Commands:\n")[2].partition("\n\n")[0]
        for name in re.findall(r"^  (\w+)", listed, re.MULTILINE):
            yield from self.commands(f"{words} {name}")

    def test_every_help_has_an_example(self):
        helps = dict(self.commands())
        self.assertGreater(len(helps), 20)
        for words, text in helps.items():
            self.assertIn(f"Example:\n  cubeplan{words}", text)
            self.assertLessEqual(max(map(len, text.splitlines())), 80, text)

    def test_version_names_each_part(self):
        self.assertRegex(self.cubeplan("--version").stdout,
                         r"cubeplan \d+\.\d+\.\d+.*rules \d+.*model \d+.*store \d+")

    def test_bad_usage_exits_2_and_names_the_cause(self):
        for words, cause in {
            "": "a command is needed",
            "pln 1x1x1": "'pln' is no command",
            "store": "stats, list",
            "plan --chip 910B1": "a shape is needed",
            "plan 16x16 --chip 910B1": "MxNxK",
            "plan 16x16x16": "--chip",
            "plan 0x16x16 --chip 910B1": "m is 0",
            "plan 16x-16x16 --chip 910B1": "n is -16",
            "plan -16x16x16 --chip 910B1": "m is -16",
            "plan 16x16x1.5 --chip 910B1": "1.5",
            "plan 16777217x16x16 --chip 910B1": "16777216",
            "plan 99999999999999999999x16x16 --chip 910B1": "99999999999999999999",
            "plan 9:3x16x16 --chip 910B1": "m_min",
            "plan 16x16x16 --chip 910B7": "910B1",
            "plan 16x16x16 --chip A3": "910_93xx",
            "plan 16 32 64 --chip 910B1": "a shape is one word",
            f"plan {SHAPE} --trans-b false": "--trans-b=0",
            f"plan {SHAPE} --m 8": "both the shape and --m",
            f"plan {SHAPE} --baseM 128": "--baseM 128; --baseM is spelled --base-m",
            f"plan {SHAPE} --server unix:s --threads 2": "--threads",
            f"lookup {SHAPE} --deadline 1": "--deadline",
            f"tune {SHAPE} --server unix:s --detach -o t.csv": "jobs results",
            f"plan {SHAPE} --dtype fp17": "fp17",
            f"plan {SHAPE} --kernel mine": "matmul_api",
            f"plan {SHAPE} --effort hard": "exhaustive",
            f"plan {SHAPE} --bias=maybe": "maybe",
            f"plan {SHAPE} --improve=maybe": "maybe",
            f"plan {SHAPE} --top 0": "--top",
            f"plan {SHAPE} --deadline nan": "--deadline",
            f"plan {SHAPE} --no-such-flag": "--no-such-flag",
            f"plan {SHAPE} --chip-file none.ini": "none.ini",
            f"plan {SHAPE} --calibration none.json": "none.json",
            f"plan {SHAPE} -o no/such/folder.csv": "no/such/folder.csv",
            "explain 1:8x16x16 --chip 910B1": "one M",
            "tune none.csv --chip 910B1": "none.csv",
            f"tune {SHAPE} --detach": "--server",
            f"export {SHAPE} --to xml -o x": "tcubetiling",
            "store prune": "--stale",
            "jobs results 7": "7",
        }.items():
            with self.subTest(words):
                self.refuses(words, cause)

    def test_a_type_that_the_chip_lacks_is_illegal(self):
        text = self.cubeplan(f"plan {SHAPE} --dtype fp8_e4m3", code=1).stdout
        self.assertIn("fp8_e4m3", text.partition("Illegal")[2])

    def test_chips_are_listed_and_a_platform_file_is_one(self):
        chips = {c["chip"]: c for c in json.loads(self.cubeplan("chips --format json").stdout)}
        self.assertEqual(chips["Ascend910B1"]["cube_cores"], 24)
        self.assertIn("Ascend950PR_9589", self.cubeplan("chips").stdout)
        text = self.shared("inputs/Ascend910B3.ini").read_text()
        self.write("half.ini", re.sub(r"(?m)^((ai|cube)_core_cnt)=20", r"\1=10", text))
        [row] = self.table("plan 4096x4096x4096 --chip-file half.ini")
        self.assertEqual(row["cores"], "10")
        self.refuses("plan 64x64x64 --chip-file half.ini --chip 910B1", "only one")
