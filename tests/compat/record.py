"""Writes a release's folder: its promises, and files as its users would have stored them.

See CONTRIBUTING.md for the command.
"""

import pathlib
import re
import shutil
import unittest

import surface
from harness import CliTest, csv_of, problems, rows_of
from stand_in_kit import write_results

# Between them: each kernel and architecture, a range, pins, constraints, and fields that few
# queries set.
QUESTIONS = csv_of([{"id": name, "chip": chip, "kernel": kernel,
                     **dict(cell.split("=") for cell in cells.split(", "))}
                    for name, chip, kernel, cells in (
    ("square", "910B1", "matmul_api", "m=8192, n=8192, k=8192, dtype=fp16, trans_b=1"),
    ("range", "910B4", "matmul_api", "m_min=1, m_max=512, n=6144, k=4096, dtype=bf16, trans_b=1"),
    ("long_k", "910B3", "matmul_v3", "m=2048, n=1024, k=32768, dtype=bf16"),
    ("pinned", "910B2", "catlass", "m=1000, n=3000, k=500, max_cores=8, base_m=64"),
    ("batched", "950PR_9589", "matmul_api",
     "m=300, n=512, k=1024, dtype=int8, b_format=NZ, bias=1, batch=4"),
    ("rounded", "910B1", "matmul_api",
     "m=64, n=256, k=4096, allow_rounding=1, cann=9.1, clock_mhz=1650"),
    ("edge", "310P3", "matmul_api", "m=128, n=1024, k=2048, trans_b=1"),
    ("written", "910B3", "generated", "m=256, n=576, k=7168, dtype=bf16, trans_b=1, l2_bypass=2"),
    ("experts", "910B3", "grouped_matmul",
     "m=512, n=1024, k=2048, dtype=int8, c_dtype=bf16, quant=token, groups=4, "
     "group_rows=300 0 12 200"),
    ("even_experts", "910B3", "generated", "m=512, n=1024, k=2048, groups=8, active_groups=4"),
    ("w8a8", "910B3", "quant_matmul_v3",
     "m=128, n=1024, k=2048, dtype=int8, c_dtype=bf16, quant=token, trans_b=1"),
    ("w4a16", "910B3", "weight_quant_matmul_v2",
     "m=16, n=1024, k=2048, a_dtype=fp16, b_dtype=int4, c_dtype=fp16, scale_group=128"),
    ("w8a16", "910B3", "weight_quant_matmul_v2",
     "m=16, n=1024, k=2048, a_dtype=fp16, b_dtype=int8, c_dtype=fp16, quant=channel"),
    ("small", "910B3", "matmul_v2", "m=16, n=1024, k=2048, trans_b=1"),
    ("heads", "910B3", "batch_matmul", "m=128, n=128, k=128, batch=16"),
    ("stock", "910B3", "stock", "m=128, n=1024, k=2048, dtype=int8, c_dtype=fp16, quant=tensor"),
)])
TIMED = "512x1024x768 --chip 910B1"


class Record(CliTest):
    def runTest(self):
        version = self.cubeplan("--version").stdout
        release = pathlib.Path(__file__).parent / re.search(r"\d+\.\d+", version)[0]
        self.assertFalse((release / "store.db").exists(), "a release is recorded only once")
        self.write("version.txt", version)
        self.write("questions.csv", QUESTIONS)
        self.cubeplan("tune questions.csv --db work.db -o plans.csv")
        self.assertLessEqual(set(surface.offers(self, "--kernel")),
                             {row["kernel"] for row in rows_of(QUESTIONS)}, "a kernel is left out")
        self.cubeplan(f"measure {TIMED} --db work.db -o measured.csv --run", "echo 12.5")

        # Made-up times: those of the model with a slower launch.
        self.write("slow.json", '{"format": "cubeplan-calibration", "version": 1, '
                                '"constants": {"2201.launch_cycles": 9000}}')
        slow = self.table("evaluate - --chip 910B1 --calibration slow.json", stdin=csv_of(
            [{"m": 16 + i, "n": 256 + 16 * i, "k": 512} for i in range(12)]))
        self.write("timings.csv", "chip,m,n,k,trans_a,trans_b,cache,duration_us\n" + "".join(
            f"910B1,{row['m']},{row['n']},512,0,0,cold,{row['predicted_us']}\n" for row in slow))
        self.cubeplan("calibrate timings.csv -o calibration.json")
        self.cubeplan("store export plans.snapshot --db work.db")

        # A kit that has run, with made-up times. Its programs are not needed to read it back.
        self.cubeplan("measure 64x64x64 --chip 910B3 --kernel generated --emit kit --db kit.db")
        write_results(self.folder / "kit", lambda case: 12.5, "Ascend910B3\t20\t\tstand-in")

        # One job that has ended, and one that its server left unfinished.
        server, address = self.serve("--db work.db --threads 1 --lease-seconds 0.1")
        self.cubeplan(f"tune questions.csv --server {address} --request-id ended -o job.csv")
        self.cubeplan(f"tune - --detach --effort exhaustive --server {address}",
                      stdin=problems(6))
        server.kill()
        server.wait()
        self.assertNotEqual(self.table("jobs list --db work.db")[1]["state"], "done")
        self.cubeplan("store backup store.db --db work.db")

        self.write("promises.txt", "".join(f"{line}\n" for line in sorted(surface.promises(self))))
        (release / "kit").mkdir(parents=True, exist_ok=True)
        for name in ("version.txt questions.csv plans.csv measured.csv calibration.json "
                     "plans.snapshot store.db promises.txt "
                     "kit/cases.csv kit/kit.json kit/results.tsv").split():
            shutil.copy(self.folder / name, release / name)


if __name__ == "__main__":
    unittest.main()
