"""The kernel `stock` on the command line, and the profiles that it serves."""

import sqlite3
import statistics

from harness import CliTest, csv_of, rows_of

HEADINGS = ["Type", "Duration(us)", "Input Shapes", "Input Data Types", "Input Formats",
            "Output Shapes", "Output Data Types", "Output Formats"]


def profile(*rows):
    return csv_of([dict(zip(HEADINGS, [op, 10, shapes, types, "", out, out_type, "ND"]))
                   for op, shapes, types, out, out_type in rows])


class StockTest(CliTest):
    def test_a_row_names_its_operator_and_can_be_used_again(self):
        self.write("shapes.csv", "m,n,k,dtype,trans_b\n16,256,512,bf16,1\n"
                   "2048,1024,32768,bf16,1\n")
        self.cubeplan("tune shapes.csv --chip 910B3 --kernel stock -o plans.csv")
        plans = rows_of(self.read("plans.csv"))
        self.assertEqual([row["kernel"] for row in plans], ["matmul_v2", "matmul_v3"])
        self.assertEqual([row["stock_kernel"] for row in plans], ["matmul_v2", "matmul_v3"])
        self.assertRegex(plans[0]["stock_reason"], "^likely: ")
        again = self.table("verify plans.csv")
        self.assertEqual([row["predicted_us"] for row in again],
                         [row["predicted_us"] for row in plans])
        self.assertEqual({row["verified"] for row in again}, {"1"})
        self.assertIn("MatMulV3", self.cubeplan("export plans.csv --to bank -o -").stdout)
        self.assertIn("matmul_v2", self.cubeplan("report plans.csv -o -").stdout)

    def test_the_store_keeps_the_operator(self):
        words = "--chip 910B3 --kernel stock --effort fast"
        intervals = self.table(f"plan 700:800x2048x2048 {words}")
        self.assertEqual([intervals[0]["kernel"], intervals[-1]["kernel"]],
                         ["matmul_v2", "matmul_v3"])
        for m, kernel in (768, "matmul_v2"), (769, "matmul_v3"):
            row, = self.table(f"lookup {m}x2048x2048 {words}")
            self.assertEqual((row["kernel"], row["from_store"]), (kernel, "1"))

    def test_a_measurement_of_the_operator_answers_for_stock(self):
        self.write("shape.csv", "chip,kernel,m,n,k\n910B3,stock,16,256,512\n")
        self.cubeplan("measure shape.csv --run", "echo 7.5")
        for kernel in "stock", "matmul_v2":
            row, = self.table(f"plan 16x256x512 --chip 910B3 --kernel {kernel}")
            self.assertEqual((row["kernel"], row["time_kind"], row["duration_us"]),
                             ("matmul_v2", "measured", "7.5"))

    def test_text_says_which_operator_and_what_it_converts(self):
        text = " ".join(self.cubeplan(
            "explain 16x256x512 --chip 910B3 --kernel stock --dtype bf16 --bias "
            "--bias-dtype bf16").stdout.split())
        for words in "kernel matmul_v2", "Operator matmul_v2; likely", "casts the bias":
            self.assertIn(words, text)


class ProfileTest(CliTest):
    def test_rows_get_their_operator_and_true_types_only_when_asked(self):
        self.write("p.csv", profile(
            ("MatMul", "16,512;256,512", "DT_BF16;DT_BF16", "16,256", "DT_BF16"),
            ("BatchMatMulV3", "4,16,512;4,512,64", "FLOAT16;FLOAT16", "4,16,64", "FLOAT16"),
            ("QuantBatchMatmulV3", "16,512;256,512;256;256;16", "INT8;INT8;DT_BF16;DT_BF16;FLOAT",
             "16,256", "DT_BF16"),
            ("WeightQuantBatchMatmulV2", "16,512;512,32;4,256", "FLOAT16;INT32;FLOAT16",
             "16,256", "FLOAT16")))
        columns = "kernel", "b_dtype", "c_dtype", "quant", "bias_dtype", "scale_group"

        def cells(flags):
            result = self.cubeplan(f"tune p.csv --chip 910B3 --format csv {flags}")
            self.assertNotIn("fills only blank cells", result.stderr)
            return [" ".join(filter(None, map(row.get, columns))) for row in rows_of(result.stdout)]

        self.assertEqual(cells(""), [
            "matmul_api bf16 bf16", "matmul_api fp16 fp16", "matmul_api int8 int32",
            "weight_quant_matmul_v2 int4 fp16 128"])
        self.assertEqual(cells("--kernel stock"), [
            "matmul_v2 bf16 bf16", "batch_matmul fp16 fp16", "quant_matmul_v3 int8 bf16 token bf16",
            "weight_quant_matmul_v2 int4 fp16 128"])
        batched = self.table("tune p.csv --chip 910B3 --kernel stock")[1]
        self.assertEqual((batched["template"], batched["duration_us"]), ("tiles", "10"))
        # The 950 has no MatMulV2, and the time was not taken on what it has.
        elsewhere = self.table("tune p.csv --chip 950PR_9589 --kernel stock")[0]
        self.assertEqual((elsewhere["kernel"], elsewhere["duration_us"]), ("matmul_v3", ""))

    def test_every_matmul_that_ran_gets_a_time(self):
        files = sorted(self.shared("inputs").glob("*_20*.csv"))
        files = [path for path in files if "first_gen" not in path.name
                 and "level0" not in path.name]
        files += [self.shared(name) for name in (
            "inputs/ascend_pytorch_profiler_0.db", "cases/nz_unaligned_profile.csv",
            "cases/plain_matmul_other_type_names.csv")]
        for flags in "", "--kernel stock":
            launches = 0
            for path in files:
                for row in self.table(f"tune --chip 910B2 --effort fast {flags}", path):
                    self.assertEqual(row["status"], "ok", (path, row["message"]))
                    self.assertGreater(float(row["stock_us"]), 0)
                    launches += int(row["count"])
            self.assertEqual(launches, 13 + 336 + 165 + 20 + 9 + 3 + 2)

    def test_a_decode_profile_keeps_its_median_error(self):
        rows = self.table("tune --chip 910_9382 --kernel stock",
                          self.shared("inputs/kernel_details_2026-05_a3_decode.csv"))
        self.assertEqual(len(rows), 9)
        # A row that was tuned has the time of what ran as its baseline.
        self.assertLess(statistics.median(
            abs(float(row["baseline_us"]) / float(row["default_us"]) - 1) for row in rows), 0.16)

    def test_newer_types_get_a_time_or_a_refusal_by_name(self):
        for flags in "", "--kernel stock":
            for row in self.table(f"tune --chip 950PR_9579 {flags}",
                                  self.shared("cases/mx_profile_950.csv")):
                self.assertEqual(row["a_dtype"], "mxfp8")
            row, = self.table(f"tune --chip 910B3 {flags}",
                              self.shared("cases/w4a8_nz_logical_shape.csv"), code=1)
            self.assertIn("W4A8", row["message"])
            self.assertNotIn("QuantBatchMatmul", row["message"])  # It takes no groups.

    def test_every_published_time_of_an_operator_gets_a_time(self):
        for name, count in ("timed_serving.csv", 731), ("timed_operators.csv", 950):
            rows = self.table("evaluate", self.shared(name))
            self.assertEqual(sum(bool(row["predicted_us"]) for row in rows), count)

    def test_a_database_has_the_counters_of_its_csv(self):
        first = self.table("tune --chip 910B2 --kernel stock",
                           self.shared("inputs/ascend_pytorch_profiler_0.db"))[0]
        self.assertEqual((first["id"], first["bias"]), ("MatMulV2_32x4096x9216_NT", "1"))
        self.assertAlmostEqual(float(first["duration_us"]), 358.247, delta=0.1)
        self.assertAlmostEqual(float(first["mac_us"]), 52.072, delta=0.1)

    def test_another_database_is_refused(self):
        database = sqlite3.connect(self.folder / "other.db")
        database.execute("CREATE VIEW STRING_IDS AS SELECT 1 AS id, 'x' AS value")
        database.close()
        self.refuses("tune other.db --chip 910B2", "cannot be read as a profiler's")
        self.write("cut.db", "SQLite format 3\0")
        self.refuses("tune cut.db --chip 910B2", "cannot be read as a profiler's")
