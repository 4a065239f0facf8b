"""Tables in and out: the published data, bad rows, and output that fails."""

import json
import os
import pty
import signal
import statistics

from harness import CliTest, TILING, csv_of, problems, rows_of, tiling_of


class PublishedDataTest(CliTest):
    def test_the_suite_gets_legal_plans_embedded_and_through_a_server_alike(self):
        shapes = self.shared("shapes.csv")
        _, address = self.serve()
        for chip, code in (("910B1", 1), ("910B4", 1), ("950PR_9589", 0)):
            rows = self.table(f"tune --chip {chip}", shapes, code=code)
            self.assertEqual([row["id"] for row in rows],
                             [row["id"] for row in rows_of(shapes.read_text())])
            for row in rows:
                if code == 1 and row["k"] == "65536":
                    self.assertEqual(row["status"], "illegal")
                    self.assertRegex(row["message"], "pitch.*NZ")
                else:
                    self.assertEqual(row["status"], "ok", row["message"])
                    self.assertNotIn("", tiling_of(row))
            again = self.table(f"tune --chip {chip}", shapes, code=code)
            self.assertEqual({row["from_store"] for row in again}, {"1"})
            served = self.table(f"tune --chip {chip} --server {address}", shapes, code=code)
            for other in (again, served):
                self.assertEqual(list(map(tiling_of, other)), list(map(tiling_of, rows)))

    def test_the_vendors_sample_is_timed_as_silicon_ran_it(self):
        rows = self.table("evaluate", self.shared("sample_cases.csv"))
        errors = [abs(float(r["predicted_us"]) / float(r["duration_us"]) - 1) for r in rows]
        self.assertLess(statistics.median(errors), 0.03)
        self.assertLess(max(errors), 0.10)

    def test_the_best_candidate_is_no_slower_than_the_samples_last_step(self):
        rows = self.table("evaluate", self.shared("sample_cases.csv"))
        for last in {row["chip"]: row for row in rows}.values():
            found = self.table("explain 8192x8192x8192 --trans-b --chip", last["chip"])
            best = min(float(row["predicted_us"]) for row in found
                       if row["part"] in ("plan", "passed_over"))
            self.assertLessEqual(best, float(last["predicted_us"]))

    def test_reported_cases_get_their_verdicts(self):
        for row in self.table("evaluate", self.shared("reported_cases.csv"), code=1):
            self.assertEqual(row["status"], row["expect_status"], row["id"])
            for rule in row["expect_rules"].split():
                self.assertIn(rule, row["message"])


class TableTest(CliTest):
    def test_one_bad_row_never_costs_the_others(self):
        self.write("t.csv", "id,m,n,k,dtype,kernel,mine\na,64,64,64,,,x\nb,0,64,64,,,y\n"
                            "c,64,64,64,fp17,,z\nd,64,64,64,,other,w\ne,64,64,64,int8,,v\n")
        rows = self.table("tune t.csv --chip 910B1 --dtype bf16", code=1)
        self.assertEqual([row["status"] for row in rows], ["ok", "error", "error", "error", "ok"])
        self.assertEqual([row["mine"] for row in rows], list("xyzwv"))
        self.assertEqual((rows[0]["a_dtype"], rows[4]["a_dtype"]), ("bf16", "int8"))
        for line, row in enumerate(rows[1:4], 3):
            self.assertIn(f"t.csv, line {line}", row["message"])
        result = self.cubeplan("tune t.csv --chip 910B1", code=1)
        self.assertIn("fp17", result.stdout)
        self.assertIn("5 rows: 2 ok, 3 errors", result.stderr)

    def test_what_would_fail_every_row_is_refused_at_once(self):
        self.refuses("tune - --chip 910B1", "column", "k", stdin="m,n\n16,16\n")
        self.refuses("tune -", "--chip", stdin="m,n,k\n16,16,16\n")
        self.refuses("tune - --kernel other", "other", stdin=problems(2))
        self.refuses("tune - --chip 910B1", "empty", stdin="")

    def test_an_unknown_chip_flag_is_refused_at_once(self):
        self.refuses("tune - --chip 910Z", "nearest", stdin="m,n,k\n1,1,1\n")

    def test_a_failed_row_keeps_the_type_that_a_flag_gave_it(self):
        [row] = self.table("tune - --chip 910B1 --dtype bf16", stdin="m,n,k\n0,64,64\n", code=1)
        [mended] = self.table("tune -", stdin=csv_of([{**row, "m": 64}]))
        self.assertEqual((mended["a_dtype"], mended["b_dtype"], mended["c_dtype"]), ("bf16",) * 3)

    def test_a_replaced_output_keeps_its_permissions(self):
        old = self.folder / self.write("out.csv", "old")
        old.chmod(0o604)
        self.cubeplan("evaluate 64x64x64 --chip 910B1 -o out.csv")
        self.assertEqual(old.stat().st_mode & 0o777, 0o604)
        self.write("out.csv", "old")
        old.chmod(0o444)
        self.folder.chmod(0o777)
        self.refuses("evaluate 64x64x64 --chip 910B1 -o out.csv", "out.csv", **self.unprivileged())
        self.assertEqual(old.read_text(), "old")

    def test_a_message_names_its_field_once(self):
        self.refuses("plan 0x64x64 --chip 910B1", "error: m is 0")

    def test_a_flag_that_a_row_overrules_draws_one_warning(self):
        table = "chip,kernel,dtype,m,n,k,trans_b\n" + "910B1,catlass,bf16,64,64,64,0\n" * 2
        for flag, warnings in [("--chip 910B4", 1), ("--kernel matmul_v3", 1), ("--dtype half", 1),
                               ("--trans-b --m 8", 2), ("--trans-b=no --m 64.0 --bias", 0),
                               ("--chip ascend910b1 --dtype torch.bfloat16", 0)]:
            said = self.cubeplan(f"evaluate - {flag}", stdin=table).stderr
            self.assertEqual(said.count("fills only blank cells"), warnings, flag)

    def test_tuning_a_tuned_table_says_that_nothing_is_searched(self):
        tuned = self.cubeplan("tune - --format csv", stdin=problems(2))
        for said, warnings in ((tuned, 0), (self.cubeplan("tune -", stdin=tuned.stdout), 1),
                               (self.cubeplan("tune - --improve", stdin=tuned.stdout), 0)):
            self.assertEqual(said.stderr.count("nothing is searched"), warnings)

    def test_unread_columns_are_named_and_text_shows_what_was_read(self):
        said = self.cubeplan("tune -", stdin="chip,m,n,k,batch,batch_size,notes\n"
                                             "910B1,64,64,64,,32,\n910B4,64,64,64,8,,\n")
        self.assertIn("unread: 'batch_size'\n", said.stderr)
        self.assertRegex(said.stdout, r"line 2\n.*line 3 on Ascend910B4 \(batch 8\)")
        self.refuses("export - --to header -o t.h", "--format csv", stdin=said.stdout)

    def test_a_cell_that_looks_like_another_kind_of_file_stays_a_cell(self):
        for text in ("info_dict", '"info_dict": {', "[SoCInfo]", "Buffers, KiB"):
            table = csv_of([{"id": text, "info_dict": "x", "chip": "910B1",
                             "m": 1, "n": 1, "k": 1}])
            as_json = self.cubeplan("evaluate - --format json", stdin=table).stdout
            self.assertEqual(self.table("evaluate -", stdin=as_json)[0]["id"], text)

    def test_any_heading_comes_back_from_csv(self):
        for heading in ("{own}", "[]", "\ufeffmark", "two\nlines"):
            table = json.dumps([{heading: "kept", "chip": "910B1", "m": 1, "n": 1, "k": 1}])
            as_csv = self.cubeplan("evaluate - --format csv", stdin=table).stdout
            [row] = self.table("evaluate -", stdin=as_csv)
            self.assertEqual(row[heading.replace("\n", " ")], "kept")

    def test_a_pin_does_not_cost_the_vendors_time(self):
        [row] = self.table("tune - --chip 910B1 --template norm",
                           stdin="m,n,k,duration_us\n512,512,512,30\n")
        self.assertEqual((row["duration_us"], row["default_us"]), ("", "30"))

    def test_evaluate_agrees_with_tune_in_both_formats(self):
        for name in ("plans.csv", "plans.json"):
            self.cubeplan(f"tune - -o {name}", stdin=problems(3))
            rows = self.table(f"evaluate {name}")
            for row, tuned in zip(rows, rows_of(self.read("plans.csv")), strict=True):
                for column in TILING + ["predicted_us"]:
                    self.assertEqual(row[column], tuned[column])

    def test_output_may_replace_its_own_input(self):
        self.write("t.csv", problems(3000))
        (self.folder / "link.csv").symlink_to("t.csv")
        self.cubeplan("evaluate t.csv -o link.csv")
        self.assertEqual([row["status"] for row in rows_of(self.read("t.csv"))], ["ok"] * 3000)

    def test_output_of_another_kind_never_replaces_its_input(self):
        self.copy_examples()
        for words, name in (("tune", "kernel_details.csv"), ("tune", "config.json"),
                            ("tune --format text", "shapes.csv"), ("report", "shapes.csv"),
                            ("export --to header", "shapes.csv"), ("calibrate", "shapes.csv")):
            before = self.read(name)
            self.refuses(f"{words} {name} --chip 910B3 -o ./{name}", "would replace the input")
            self.assertEqual(self.read(name), before)

    def test_a_finished_run_spares_the_rows_of_a_stopped_one(self):
        self.write("t.csv.partial", "kept")
        self.cubeplan("evaluate - -o t.csv", stdin=problems(1))
        self.assertEqual(self.read("t.csv.partial"), "kept")

    def test_a_full_disk_is_an_error(self):
        for words in ("chips", "evaluate - --format csv", "evaluate -", "report - -o -"):
            with self.subTest(words), open("/dev/full", "w") as full:
                result = self.cubeplan(words, stdin=problems(2), stdout=full, code=2)
                self.assertIn("No space left", result.stderr)

    def test_a_closed_pipe_ends_the_work_quietly(self):
        process = self.start("evaluate --format csv", self.write("t.csv", problems(20000)))
        process.stdout.readline()
        process.stdout.close()
        self.assertEqual(process.wait(60), -signal.SIGPIPE)
        self.assertEqual(process.stderr.read(), "")

    def test_ctrl_c_keeps_what_was_finished(self):
        process = self.start("tune --format json", self.write("t.csv", problems(20000)))
        first = os.read(process.stdout.fileno(), 1).decode()
        process.send_signal(signal.SIGINT)
        rest, said = process.communicate(timeout=60)
        self.assertEqual(process.returncode, -signal.SIGINT)
        rows = json.loads(first + rest)
        self.assertLess(len(rows), 20000)
        self.assertIn(f"stopped after {len(rows)} row", said)
        self.cubeplan(f"lookup {rows[-1]['m']}x256x512 --chip 910B1")

    def test_ctrl_c_in_a_pipeline_exports_nothing(self):
        process = self.start("export - --to header -o tiling.h")
        # More than a pipe holds, so that the export is under way when this returns.
        process.stdin.write("chip,m,n,k,remark\n" + f"910B1,16,16,16,{'x' * 5000}\n" * 100)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
        self.assertEqual(process.returncode, -signal.SIGINT)
        self.assertFalse((self.folder / "tiling.h").exists())

    def test_a_terminal_gets_a_progress_bar_and_an_old_file_survives_a_stop(self):
        self.write("old.csv", "kept")
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        process = self.start("tune -o old.csv", self.write("t.csv", problems(20000)),
                             stderr=theirs)
        os.close(theirs)
        shown = ""
        while " left" not in shown:
            shown += os.read(ours, 4096).decode()
        process.terminate()
        process.wait(60)
        self.assertRegex(shown, r"\[[#.]+\] \d+/20000")
        self.assertEqual(self.read("old.csv"), "kept")
        self.assertEqual(rows_of(self.read("old.csv.partial"))[0]["status"], "ok")
