"""Finding and removing what an earlier release installed, and what can be deployed now."""

import gzip
import json
import re
import shutil
import warnings

import grpc

import cubeplan
from cubeplan import _snapshot
from harness import CliTest, ROOT, rows_of

BANK = "Ascend910B1_24_AiCore_MatMulV3_runtime_kb.json"
STOCK = "--kernel matmul_v3 --chip 910B1"
# B stays in L1, and the diagonal order makes each core repeat its first block.
UNSAFE = {"tilingEnable": 20, "usedCoreNum": 24, "singleCoreM": 64, "singleCoreN": 128,
          "singleCoreK": 640, "baseM": 64, "baseN": 128, "baseK": 128, "depthA1": 10,
          "depthB1": 5, "stepM": 1, "stepN": 1, "stepKa": 5, "stepKb": 5, "dbL0C": 1,
          "l2MTileCnt": 1, "l2NTileCnt": 1, "l2MTileBlock": 0, "l2NTileBlock": 0,
          "l2IterateOrder": 0}


class BankTest(CliTest):
    def export(self, shape, *flags):
        return self.cubeplan(f"export {shape} --trans-b {STOCK} --template base --base-m 64 "
                             "--base-n 128 --to bank -o banks/", *flags).stderr

    def setUp(self):
        super().setUp()
        self.export("2048x1024x1024")
        self.export("4288x128x640")
        self.safe, line = self.read(f"banks/{BANK}").splitlines()
        entry = json.loads(line)
        entry["knowledge"].update(UNSAFE)
        self.unsafe = json.dumps(entry)
        self.write(f"banks/{BANK}", f"{self.safe}\n{self.unsafe}\n")

    def test_evaluate_names_the_unsafe_entry(self):
        rows = self.table(f"evaluate banks/{BANK}", code=1)
        self.assertEqual([row["status"] for row in rows], ["ok", "illegal"])
        self.assertIn("l2_order", rows[1]["message"])

    def test_a_merge_names_it_and_takes_it_out_only_when_asked(self):
        said = self.export("3072x1024x1024")
        self.assertRegex(said, r"kept line 2 of .*4288x128x640(?s:.*)--drop-unsafe")
        self.assertIn("BatchMatMulV3", said)
        self.assertIn(self.unsafe, self.read(f"banks/{BANK}"))
        self.assertRegex(self.export("3072x1024x1024", "--drop-unsafe"),
                         r"took out line 2 of .*4288x128x640")
        lines = self.read(f"banks/{BANK}").splitlines()
        self.assertEqual((len(lines), lines[0]), (2, self.safe))
        self.assertNotIn(self.unsafe, lines)

    def test_a_bank_is_cleaned_in_place(self):
        for destination in (f"banks/{BANK}", "banks/"):
            self.write(f"banks/{BANK}", f"{self.safe}\n{self.unsafe}\n")
            command = f"export banks/{BANK} --to bank --drop-unsafe -o {destination}"
            self.assertIn("took out line 2", self.cubeplan(command).stderr)
            self.assertEqual(self.read(f"banks/{BANK}"), f"{self.safe}\n")
            self.assertIn("no unsafe entry", self.cubeplan(command).stderr)
        self.refuses(f"export banks/{BANK} --to header --drop-unsafe -o x.h", "--to bank")

    def test_a_default_is_not_written_under_a_limit_that_it_keeps(self):
        """From an entry, this one would reach a kernel that reads a repacked A."""
        plans = self.cubeplan(f"plan 28288x14x256 {STOCK} --dtype bf16 --deterministic "
                              "--effort fast --format csv").stdout
        [row] = rows_of(plans)
        self.assertEqual(row["template"], "b_full_load")
        self.assertIn("default stands", self.cubeplan("export - --to bank -o own/",
                                                      stdin=plans).stderr)
        self.assertFalse((self.folder / "own" / BANK).exists())

    def test_an_entry_that_races_is_taken_out_and_not_written(self):
        split = f"128x128x8192 {STOCK} --template deterministic_split_k --to bank -o split/"
        self.cubeplan(f"export {split} --cores 2")
        entry = json.loads(self.read(f"split/{BANK}"))
        entry["knowledge"]["usedCoreNum"] = 1
        self.write(f"split/{BANK}", json.dumps(entry) + "\n")
        said = self.cubeplan(f"export split/{BANK} --to bank --drop-unsafe -o split/").stderr
        self.assertRegex(said, "took out line 1.*mmv3-race")
        self.assertRegex(self.cubeplan(f"export {split} --cores 1").stderr,
                         r"not written \(128x128x8192\).*mmv3-race")
        self.assertEqual(self.read(f"split/{BANK}"), "")

    def test_every_entry_that_export_writes_is_read_back_as_safe(self):
        types = ("fp16,fp16,0,", "bf16,bf16,1,fp32", "fp16,fp16,1,fp16", "fp32,fp32,1,",
                 "fp16,fp32,0,", "fp16,fp32,1,fp16", "bf16,fp32,1,bf16")
        table = "m,a_dtype,c_dtype,bias,bias_dtype\n" + "".join(
            f"{2048 + 128 * i},{cells}\n" for i, cells in enumerate(types))
        tuned = self.cubeplan(f"tune - {STOCK} --n 1024 --k 1024 --template base --base-m 64 "
                              "--format csv", stdin=table).stdout
        self.cubeplan("export - --to bank -o types/", stdin=tuned)
        rows = self.table(f"evaluate types/{BANK}")
        self.assertEqual([row["status"] for row in rows], ["ok"] * len(types))


class DeployableTest(CliTest):
    def test_a_profiles_type_settles_it(self):
        table = ("id,op_type,m\nsmall,,256\nlarge,,2048\n"
                 "seen_small,MatMulV3,256\nseen_large,MatMulV2,2048\n")
        tuned = self.cubeplan(f"tune - {STOCK} --n 256 --k 6144 --trans-b --format csv",
                              stdin=table).stdout
        for rows in (rows_of(tuned), self.table("evaluate -", stdin=tuned)):
            self.assertEqual([row["deployable"] for row in rows], ["0", "1", "1", "0"])

    def test_a_release_is_named_as_people_write_it(self):
        rows = self.table("evaluate - --chip 910B1 --n 64 --k 64", code=1,
                          stdin='m,cann\n16,9.1.0\n16,9\n16,"8,5"\n16,\n16,8.1\n')
        self.assertEqual([row["cann"] for row in rows[:4]], ["9.1", "9.0", "8.5", ""])
        self.assertIn("use one of all, 8.5", rows[4]["message"])


class SnapshotTest(CliTest):
    QUERY = cubeplan.Query((8192,) * 3, chip="910B1", trans_b=True)

    def old_snapshot(self):
        return shutil.copy(ROOT / "tests/compat/0.1/plans.snapshot", self.folder)

    def test_an_old_one_warns_and_its_plans_are_stale(self):
        with self.assertWarnsRegex(UserWarning, "stale.*store export"):
            client = cubeplan.Client(snapshot=self.old_snapshot())
        self.assertTrue(client.plan(self.QUERY).stale)
        [part] = client.lookup(cubeplan.Query((7, 6144, 4096), chip="910B4", dtype="bf16",
                                              trans_b=True))
        self.assertTrue(part.stale)

    def test_a_server_answers_in_its_place(self):
        with self.assertWarnsRegex(UserWarning, "server is asked"):
            client = cubeplan.Client(self.serve()[1], snapshot=self.old_snapshot())
        with client:
            self.assertEqual(client.tiling_for(self.QUERY).single_k, 8192)

    def test_todays_is_current(self):
        self.cubeplan("plan 64x256x4096 --chip 910B1 --allow-rounding --cann 9.1")
        self.cubeplan("store export new.snapshot")
        with warnings.catch_warnings(action="error"):
            client = cubeplan.Client(snapshot=self.folder / "new.snapshot")
        plan = client.plan(cubeplan.Query((64, 256, 4096), chip="910B1", allow_rounding=True,
                                          cann="9.1.0"))
        self.assertEqual((plan.stale, plan.warned_rules), (False, ("split-k",)))
        versions = re.search(r"rules (\d+), model (\d+)", self.cubeplan("--version").stdout)
        self.assertEqual(tuple(map(int, versions.groups())),
                         (_snapshot.RULES_VERSION, _snapshot.MODEL_VERSION))

    def test_release_0_1_is_kept_from_one_that_it_would_misread(self):
        """It reads only format 1, and would overlook the later fields."""
        shape = "64x256x4096 --chip 910B1 --effort fast"
        self.write("timer", "#!/bin/sh\necho 20\n")
        (self.folder / "timer").chmod(0o755)
        for i, (command, version) in enumerate((
                ("plan", 1), ("plan --kernel stock", 1), ("plan --allow-rounding", 2),
                ("plan --cann 9.1", 2), ("plan --clock-mhz 1650", 2),
                ("plan --kernel generated", 2),
                ("measure --clock-mhz 1650 --top 1 --run ./timer", 2))):
            self.cubeplan(f"plan 16x16x16 --chip 910B1 --db {i}.db")
            self.cubeplan(f"{command} {shape} --db {i}.db")
            self.assertIn("2 plans", self.cubeplan(f"store export s --db {i}.db").stderr, command)
            self.assertEqual(gzip.decompress((self.folder / "s").read_bytes())[8], version, command)
            self.assertIn("2 plans", self.cubeplan(f"store merge s --db copy{i}.db").stderr)

    def test_an_old_client_is_listed_only_what_it_can_read(self):
        for flags in ("--chip 910B1", "--chip 910B1 --allow-rounding", "--chip 310P3",
                      "--chip 910B1 --dtype int8 --c-dtype bf16 --quant token --kernel stock"):
            self.cubeplan(f"plan 64x256x4096 --effort fast --db a.db {flags}")
        address = self.serve("--db a.db")[1]
        self.assertEqual(len(self.table(f"store list --server {address}")), 4)
        with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            records = channel.unary_stream("/cubeplan.v1.Store/ListRecords")
            self.assertEqual(len(list(records(b"", timeout=30))), 1)

    def test_two_files_to_write_are_refused(self):
        self.cubeplan("plan 16x16x16 --chip 910B1")
        self.refuses("store export a.snapshot -o b.snapshot", "--output")

    def test_lookup_marks_an_old_stores_plans(self):
        shutil.copy(ROOT / "tests/compat/0.1/store.db", self.folder)
        question = "8192x8192x8192 --chip 910B1 --trans-b --db store.db"
        [old] = self.table(f"lookup {question}")
        self.assertEqual((old["stale"], old["single_k"]), ("1", "1024"))
        self.assertRegex(self.cubeplan("store export old.snapshot --db store.db").stderr,
                         r"left out \d+ stale plans")
        [new] = self.table(f"plan {question}")
        self.assertEqual((new["stale"], new["single_k"]), ("0", "8192"))
