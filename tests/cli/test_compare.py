"""`compare`, and the models that it and `tune` read."""

import json

from harness import CliTest

DEEPSEEK = "inputs/DeepSeek-V3.config.json"


class CompareTest(CliTest):
    def setUp(self) -> None:
        super().setUp()
        self.copy_examples()

    def test_gives_a_row_for_each_combination(self) -> None:
        rows = self.table("compare config.json --chip 910B3,910b4,Ascend910B3 --tp 1 --tp 4 "
                          "--dtype bfloat16,int8 --b-format ND,NZ --tokens 4096,16")
        cases = {(row["chip"], row["tp"], row["dtype"], row["b_format"], row["phase"]): row
                 for row in rows}
        self.assertEqual((len(rows), len(cases)), (32, 32))
        base = cases["Ascend910B3", "1", "bf16", "ND", "prefill"]
        for column in ("matmul_us", "weight_bytes"):
            for lighter in (cases["Ascend910B3", "4", "bf16", "ND", "prefill"],
                            cases["Ascend910B3", "1", "int8", "NZ", "prefill"]):
                self.assertLess(float(lighter[column]), float(base[column]))
        self.assertLess(float(base["low_us"]), float(base["matmul_us"]))
        self.assertGreater(float(base["high_us"]), float(base["matmul_us"]))
        self.assertEqual((base["fits"], base["time_kind"]), ("1", "emulated"))

    def test_the_time_is_the_sum_of_the_stock_operators(self) -> None:
        for flags in ("--tokens 8", "--tokens 8 --phase prefill --dtype int8 --sampled 2"):
            flags = f"{self.shared(DEEPSEEK)} --chip 910B3 --tp 8 --ep 16 --dp 2 {flags}"
            [row] = self.table(f"compare {flags}")
            layers = self.table(f"evaluate {flags} --kernel stock")
            total = sum(int(layer["count"]) * float(layer["predicted_us"]) for layer in layers)
            self.assertAlmostEqual(float(row["matmul_us"]), total, delta=0.1)

    def test_deepseek_v3_in_bf16_does_not_fit_one_910b4(self) -> None:
        one, many = self.table("compare --chip 910B4 --dtype bf16 --tp 1,64", self.shared(DEEPSEEK))
        self.assertEqual((one["fits"], many["fits"]), ("0", "1"))
        self.assertAlmostEqual(int(one["weight_bytes"]) / 671e9, 2, delta=0.01)

    def test_every_published_model_is_timed(self) -> None:
        paths = [*self.shared("inputs").rglob("*.config.json"),
                 *self.shared("cases").glob("config_*.json")]
        self.assertGreaterEqual(len(paths), 22)
        for path in paths:
            with self.subTest(path.name):
                rows = self.table("compare --chip 910B3,950PR_9599 --tp 8 --tokens 2,300", path)
                self.assertEqual([float(row["matmul_us"]) > 0 for row in rows], [True] * 4)

    def test_weight_only_types_stand_beside_floats(self) -> None:
        whole, small = self.table("compare config.json --chip 910B3 --dtype bf16 "
                                  "--b-dtype bf16,int4 --scale-group 128")
        self.assertEqual((small["dtype"], small["b_dtype"]), ("bf16", "int4"))
        self.assertLess(int(small["weight_bytes"]), int(whole["weight_bytes"]) / 2)

    def test_an_impossible_combination_costs_only_its_row(self) -> None:
        words = "compare config.json --chip 910B3 --tp 2,3 --dtype bf16,fp8_e4m3"
        good, no_type, no_split, _ = self.table(words, code=1)
        self.assertEqual((good["status"], good["message"]), ("ok", ""))
        self.assertEqual((no_type["matmul_us"], no_type["fits"]), ("", ""))
        self.assertNotIn("--kernel", no_type["message"])
        self.assertIn("fp8_e4m3", no_type["message"])
        self.assertEqual((no_split["status"], no_split["fits"]), ("error", ""))
        self.assertIn("cannot be divided over --tp 3", self.cubeplan(words, code=1).stdout)

    def test_the_experts_cannot_have_more_ranks_than_there_are(self) -> None:
        short, whole = self.table("compare --chip 910B3 --tp 8 --ep 16 --dp 1,2",
                                  self.shared(DEEPSEEK), code=1)
        self.assertEqual((short["matmul_us"], short["fits"], whole["status"]), ("", "", "ok"))
        self.assertIn("--tp x --dp is 8", short["message"])

    def test_an_unknown_memory_gives_no_verdict(self) -> None:
        [row] = json.loads(self.cubeplan("compare - --chip 910B2C --format json",
                                         stdin=self.read("config.json")).stdout)
        self.assertIsNone(row["fits"])
        self.assertIn("not known", row["notes"])
        self.assertGreater(row["matmul_us"], 0)
        self.assertIsInstance(row["weight_bytes"], int)

    def test_every_format_says_what_is_left_out(self) -> None:
        words = "compare config.json --chip 910B3"
        for text in (self.cubeplan(words).stdout, self.cubeplan(f"{words} -o c.csv").stderr):
            for part in ("emulated", "Attention and communication are left out", "KV cache"):
                self.assertIn(part, " ".join(text.split()))
        self.assertIn("matmul_us", self.read("c.csv"))

    def test_a_server_gives_the_same_rows(self) -> None:
        words = "compare config.json --chip 910B3,310P3 --tp 1,2"
        self.assertEqual(self.table(f"{words} --server {self.serve()[1]}"), self.table(words))

    def test_refuses_what_would_fail_every_row(self) -> None:
        self.write("odd.json", '{"architectures": ["OddForCausalLM"]}')
        many = ",".join(map(str, range(1, 102)))
        for words, cause in (("config.json", "--chip"),
                             ("config.json --chip 910B3,911", "911"),
                             ("config.json --chip 910B3,", "empty"),
                             ("config.json --chip 910B3 --dtype bf17", "--dtype"),
                             ("config.json --chip 910B3 --tp 2,0", "--tp"),
                             ("config.json --chip 910B3 --tokens 1:64", "--tokens"),
                             ("config.json --chip 910B3 --phase both", "--phase"),
                             (f"config.json --chip 910B3 --tp {many} --dp {many}", "limit"),
                             ("config.json --chip 910B3 -o config.json", "would replace"),
                             ("shapes.csv --chip 910B3", "config.json"),
                             ("odd.json --chip 910B3", "as a table")):
            self.refuses(f"compare {words}", cause)
