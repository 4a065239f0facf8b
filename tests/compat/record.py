"""Writes a release's folder: its promises, and files as its users would have stored them.

See CONTRIBUTING.md for the command.
"""

import pathlib
import re
import shutil
import unittest

import surface
from harness import CliTest, problems

# Between them: each kernel, a range, pins, constraints, and fields that few queries set.
QUESTIONS = """\
id,chip,kernel,m,m_min,m_max,n,k,dtype,trans_b,b_format,bias,batch,max_cores,base_m
square,910B1,matmul_api,8192,,,8192,8192,fp16,1,,,,,
range,910B4,matmul_api,,1,512,6144,4096,bf16,1,,,,,
long_k,910B3,matmul_v3,2048,,,1024,32768,bf16,,,,,,
pinned,910B2,catlass,1000,,,3000,500,fp16,,,,,8,64
batched,950PR_9589,matmul_api,300,,,512,1024,int8,,NZ,1,4,,
"""
TIMED = "512x1024x768 --chip 910B1"


class Record(CliTest):
    def runTest(self):
        version = self.cubeplan("--version").stdout
        release = pathlib.Path(__file__).parent / re.search(r"\d+\.\d+", version)[0]
        self.assertFalse((release / "store.db").exists(), "a release is recorded only once")
        self.write("version.txt", version)
        self.write("questions.csv", QUESTIONS)
        self.cubeplan("tune questions.csv --db work.db -o plans.csv")
        self.cubeplan(f"measure {TIMED} --db work.db -o measured.csv --run", "echo 12.5")

        # Made-up times: those of the model with a slower launch.
        self.write("slow.json", '{"format": "cubeplan-calibration", "version": 1, '
                                '"constants": {"2201.launch_cycles": 9000}}')
        slow = self.table("evaluate - --calibration slow.json", stdin=problems(8))
        self.write("timings.csv", "chip,m,n,k,trans_a,trans_b,cache,duration_us\n" + "".join(
            f"910B1,{row['m']},256,512,0,0,cold,{row['predicted_us']}\n" for row in slow))
        self.cubeplan("calibrate timings.csv --folds 0 -o calibration.json")
        self.cubeplan("store export plans.snapshot --db work.db")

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
        release.mkdir(exist_ok=True)
        for name in ("version.txt questions.csv plans.csv measured.csv calibration.json "
                     "plans.snapshot store.db promises.txt").split():
            shutil.copy(self.folder / name, release)


if __name__ == "__main__":
    unittest.main()
