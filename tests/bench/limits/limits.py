"""Tries each stated limit from both sides, under caps on memory and CPU time."""

import os
import resource
import subprocess
import unittest

import grpc

from cubeplan.v1 import plan_pb2, service_pb2
from harness import CliTest

# The cap counts threads' stacks and whatever else is mapped, touched or not.
MEMORY_CAP_BYTES = 384 << 20
SHAPE_CAP_SECONDS = 30
FILE_CAP_SECONDS = 600
REFUSAL_CAP_SECONDS = 3

SIDE = 1 << 24
NZ = "--a-format NZ --b-format NZ"  # ND rows of this length break the rule `pitch`.
# The limit as a refusal names it, a question at it, and one just past it.
SHAPES = [
    ("16777216", f"{SIDE}x256x256", f"{SIDE + 1}x256x256"),
    ("16777216", f"256x{SIDE}x256 --trans-b", f"256x{SIDE + 1}x256 --trans-b"),
    ("16777216", f"256x256x{SIDE} {NZ}", f"256x256x{SIDE + 1} {NZ}"),
    ("65536", "256x256x256 --batch 65536", "256x256x256 --batch 65537"),
    ("65536", "1048576x256x256 --groups 65536", "1048576x256x256 --groups 65537"),
    ("2^60", f"{SIDE}x{SIDE}x4096 --trans-b", f"{SIDE}x{SIDE}x4097 --trans-b"),
    ("2^60", f"1048576x1048576x1048576 {NZ}", f"1048576x1048576x1048577 {NZ}"),
    ("2^60", "32768x32768x16384 --batch 65536", "32768x32768x16385 --batch 65536"),
]


class Limits(CliTest):
    def capped(self, words, seconds, **options):
        """The exit code and standard error of a run, which leaves its output in `out`."""
        def cap():
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES,) * 2)
            resource.setrlimit(resource.RLIMIT_CPU, (seconds,) * 2)

        with open(self.folder / "out", "w") as out, open(self.folder / "err", "w") as err:
            process = self.start(f"{words} --chip 910B1 --threads 2 --format csv", stdout=out,
                                 stderr=err, preexec_fn=cap, **options)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        print(f"{words:<72} exit {process.returncode} {usage.ru_utime + usage.ru_stime:7.2f} s "
              f"{usage.ru_maxrss >> 10:4} MiB", flush=True)
        return process.returncode, self.read("err")

    def assert_answers(self, words, seconds, rows=None):
        code, said = self.capped(words, seconds)
        self.assertEqual(code, 0, f"{words}: {said}")
        if rows:
            with open(self.folder / "out", "rb") as out:
                self.assertEqual(sum(1 for _ in out), 1 + rows)

    def assert_refuses(self, words, limit, seconds=REFUSAL_CAP_SECONDS, **options):
        code, said = self.capped(words, seconds, **options)
        self.assertEqual(code, 2, f"{words}: {said}")
        self.assertIn(limit, said)

    def test_sizes(self):
        for limit, at, past in SHAPES:
            for command in ("plan", "explain", "verify"):
                with self.subTest(at, command=command):
                    self.assert_answers(f"{command} {at}", SHAPE_CAP_SECONDS)
            self.assert_refuses(f"plan {past}", limit)
        self.assert_answers(f"plan 1:{SIDE}x256x256", SHAPE_CAP_SECONDS)
        self.assert_refuses(f"plan 1:{SIDE + 1}x256x256", "16777216")

    def test_a_million_rows(self):
        with open(self.folder / "rows.csv", "w") as table:
            table.write("m,n,k\n")
            table.writelines(f"{1 + row % 1000},256,256\n" for row in range(10**6))
            table.flush()
            self.assert_answers("tune rows.csv --effort fast", FILE_CAP_SECONDS, rows=10**6)
            table.write("1,256,256\n")
        self.assert_refuses("tune rows.csv --effort fast", "million")

    def test_a_gibibyte_in_lines_of_a_mebibyte(self):
        header, start = "m,n,k,mine\n", "16,256,256,"
        with open(self.folder / "bytes.csv", "w") as table:
            table.write(header)
            for row in range(1024):
                table.write(start.ljust((1 << 20) - 1 - len(header) * (row == 0), "x") + "\n")
            table.flush()
            self.assertEqual(table.tell(), 1 << 30)
            self.assert_answers("evaluate bytes.csv", FILE_CAP_SECONDS, rows=1024)
            table.write("\n")
        self.assert_refuses("evaluate bytes.csv", "1 GiB")
        # A pipe has no size, so it is refused when it gets there.
        with subprocess.Popen(["cat", self.folder / "bytes.csv"], stdout=subprocess.PIPE) as cat:
            self.assert_refuses("evaluate -", "1 GiB", FILE_CAP_SECONDS, stdin=cat.stdout)
        self.write("line.csv", header + start.ljust((1 << 20) + 1, "x") + "\n")
        self.assert_refuses("evaluate line.csv", "1 MiB")

    def test_a_message_of_four_mebibytes(self):
        def request_of(size):
            row = service_pb2.JobRow(
                query=plan_pb2.Query(chip="910B1", problem={"m": 16, "n": 256, "k": 256}),
                tag=bytes(1 << 20))
            request = service_pb2.SubmitJobRequest(
                spec={"operation": service_pb2.OPERATION_PLAN}, rows=[row] * 4, last=True)
            request.rows[0].tag = bytes(len(row.tag) + size - request.ByteSize() - 100)
            request.rows[0].tag += bytes(size - request.ByteSize())
            self.assertEqual(request.ByteSize(), size)
            return iter([request.SerializeToString()])

        server, address = self.serve("--db server.db --threads 2")
        resource.prlimit(server.pid, resource.RLIMIT_DATA, (MEMORY_CAP_BYTES,) * 2)
        with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            submit = channel.stream_unary("/cubeplan.v1.Jobs/SubmitJob")
            with self.assertRaisesRegex(grpc.RpcError, "RESOURCE_EXHAUSTED(?s:.*)4194304"):
                submit(request_of((4 << 20) + 1), timeout=REFUSAL_CAP_SECONDS)
            job = service_pb2.Job.FromString(submit(request_of(4 << 20), timeout=SHAPE_CAP_SECONDS))
        [state] = self.table(f"jobs watch {job.id} --server {address}")
        self.assertEqual(state["rows_done"], "4")
        print("A message of 4 MiB is served, and one of a byte more is refused.")


if __name__ == "__main__":
    unittest.main()
