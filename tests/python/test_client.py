"""The Python client against real servers on loopback."""

import concurrent.futures
import dataclasses
import faulthandler
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import cubeplan
from cubeplan import Client, Query

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("CUBEPLAN_BIN_DIR", ROOT / "build/bin"))
PACKAGE = ROOT / "client/python"


def quick(m, n=256, k=256, **settings):
    return Query((m, n, k), **{"chip": "910B1", "effort": "fast", **settings})


def run(*arguments, **settings):
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, timeout=300,
                          **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class TorchDtype:
    """As much of a torch.dtype as the client uses."""

    def __str__(self):
        return "torch.bfloat16"


class ClientTest(unittest.TestCase):
    def setUp(self):
        # A hang says where it is.
        faulthandler.dump_traceback_later(120, exit=True)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def serve(self, *flags, store="store.db"):
        server = self.enterContext(subprocess.Popen(
            [BIN / "cubeplan-server", "--listen", "127.0.0.1:0", "--db", self.folder / store,
             *flags], stderr=subprocess.PIPE, text=True))
        self.addCleanup(server.kill)
        return server, server.stderr.readline().split("listening on ")[1].strip()

    def client(self, *addresses, **options):
        return self.enterContext(Client(addresses, **options))

    def snapshot(self):
        run(BIN / "cubeplan", "store", "export", self.folder / "snapshot",
            "--db", self.folder / "store.db")
        return self.folder / "snapshot"

    def test_plans_evaluates_and_verifies(self):
        client = self.client(self.serve()[1], cache_entries=0)
        query = quick(100, dtype=TorchDtype(), trans_b=True, top=2, effort="normal")
        plan = client.plan(query)
        self.assertEqual((plan.status, plan.from_store, len(plan.runners_up)), ("ok", False, 1))
        self.assertEqual(client.lookup(dataclasses.replace(query, dtype="bf16"))[0].tiling,
                         plan.tiling)
        given = dataclasses.replace(query, tiling=dataclasses.asdict(plan.tiling))
        self.assertEqual(client.evaluate(given).predicted_us, plan.predicted_us)
        self.assertTrue(client.verify(given).verified)

    def test_errors_are_exceptions_that_name_the_cause(self):
        server, address = self.serve()
        client = self.client(address)
        for query, text in [(quick(0), "m is 0"), (quick(1.5), "whole number"),
                            (quick(2**70), "past every limit"), (quick(1, dtype="fp7"), "fp16"),
                            (quick(1, chip="910Z"), "nearest"), (Query((1, 2), chip=""), "shape"),
                            (quick(1, tiling={"baseM": 16}), "base_m")]:
            self.assertRaisesRegex(cubeplan.InvalidArgument, text, client.plan, query)
        self.assertRaises(cubeplan.NotFound, client.lookup, quick(1))
        for _ in ("from the server", "from the cache"):
            with self.assertRaises(cubeplan.NoLegalPlan) as raised:
                client.tiling_for(quick(16, k=65536))
            self.assertIn("pitch", raised.exception.broken_rules)
        server.kill()
        self.assertRaisesRegex(cubeplan.Unavailable, address, client.plan, quick(1))
        patient = self.client(address, wait_for_server=True, timeout=0.05)
        self.assertRaises(cubeplan.DeadlineExceeded, patient.plan, quick(1))

    def test_cache_is_bounded_and_shared_by_threads(self):
        server, address = self.serve()
        client = self.client(address, cache_entries=4, wait_for_server=True, timeout=1)
        ms = [1 + i * i % 23 for i in range(100)]
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            tilings = list(pool.map(client.tiling_for, map(quick, ms)))
        self.assertEqual(len(set(zip(ms, tilings))), len(set(ms)))
        for m in range(101, 106):
            client.plan(quick(m))
        server.kill()
        self.assertTrue(client.plan(quick(102, lda=256, dtype="torch.float16")).from_store)
        self.assertRaises(cubeplan.DeadlineExceeded, client.plan, quick(101))

    def test_snapshot_adapts_ranges_as_the_server_does(self):
        online = self.client(self.serve()[1], cache_entries=0)
        kinds = [{}, {"trans_a": True, "dtype": "int8", "bias": True}, {"kernel": "catlass"},
                 {"groups": 8, "active_groups": 5}, {"batch": 3, "max_cores": 8},
                 {"kernel": "matmul_v3", "dtype": "hf32"}, {"chip": "9589", "dtype": "mxfp8"}]
        ranges = [quick(3000, 8192, 8192, m_min=1, **kind) for kind in kinds]
        intervals = [online.plan_range(query) for query in ranges]
        offline = self.client(snapshot=self.snapshot())
        for query, plans in zip(ranges, intervals):
            self.assertEqual([plan.tiling for plan in offline.plan_range(query)],
                             [plan.tiling for plan in plans])
            for m in (1, 3, *range(17, 3000, 331), 3000):
                one = dataclasses.replace(query, shape=(m, 8192, 8192), m_min=0)
                self.assertEqual(offline.tiling_for(one), online.lookup(one)[0].tiling, one)
        self.assertRaises(cubeplan.NotFound, offline.tiling_for, quick(3001, 8192, 8192))
        self.assertRaises(cubeplan.NotFound, offline.plan, quick(5, 8192, 8192))

    def test_range_without_a_plan_says_nothing_of_its_parts(self):
        self.assertRaises(cubeplan.NoLegalPlan, self.client(self.serve()[1]).plan_range,
                          quick(70000, m_min=1, trans_a=True))
        offline = self.client(snapshot=self.snapshot())
        self.assertRaises(cubeplan.NotFound, offline.lookup, quick(100, trans_a=True))

    def test_what_grpc_would_misread_is_refused(self):
        for address in ("unix:a?b", "unix:a#b", "unix:a%20b", "unix:a,b", "unix://relative",
                        "::1:7910", "127.0.0.1:65536"):
            self.assertRaises(cubeplan.InvalidArgument, Client, address)
        address = f"unix://{self.folder}/socket"
        (self.folder / "empty").touch()
        self.assertRaisesRegex(cubeplan.InvalidArgument, "empty", Client, address,
                               tls=cubeplan.Tls(ca_file=self.folder / "empty"))
        (self.folder / "token").write_text("x" * 9000)
        self.assertRaisesRegex(cubeplan.InvalidArgument, "4096", Client, address,
                               token_file=self.folder / "token")

    def test_damaged_snapshot_is_refused(self):
        self.client(self.serve()[1]).plan(quick(1))
        sound = self.snapshot().read_bytes()
        for i in range(10, len(sound), 5):
            for damaged in (sound[:i], sound[:i] + bytes([sound[i] ^ 0xff]) + sound[i + 1:]):
                (self.folder / "bad").write_bytes(damaged)
                self.assertRaises(cubeplan.InvalidArgument, Client, snapshot=self.folder / "bad")

    def test_batch_keeps_order_and_bad_rows_and_outlives_a_server(self):
        doomed, first = self.serve(store="a.db")
        client = self.client(first, self.serve(store="b.db")[1])
        queries = [quick(m, dtype="fp7" if 16 <= m < 40 else "fp16") for m in range(300)]
        answers = []
        for answer in client.batch(queries):
            answers.append(answer)
            if len(answers) == 100:
                doomed.kill()
        self.assertEqual([answer.query for answer in answers], queries)
        self.assertEqual([m for m, answer in enumerate(answers) if answer.error],
                         [0, *range(16, 40)])
        self.assertEqual(answers[299].plans[0].tiling, client.plan(queries[299]).tiling)

    def test_no_call_fails_while_replicas_stop(self):
        servers = [self.serve(store=f"{i}.db") for i in range(4)]
        client = self.client(*(address for _, address in servers), cache_entries=0)
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            for i, plan in enumerate(pool.map(client.plan, [quick(1)] * 600), 1):
                self.assertEqual(plan.status, "ok")
                if i in (150, 300, 450):
                    servers.pop()[0].terminate()

    @unittest.skipUnless(shutil.which("openssl"), "needs openssl")
    def test_tls_and_tokens(self):
        cert, key, token = (self.folder / name for name in ("cert", "key", "token"))
        run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
            "-nodes", "-subj", "/CN=localhost", "-out", cert, "-keyout", key)
        token.write_text("secret read-only\n")
        _, address = self.serve("--tls-cert", cert, "--tls-key", key, "--tls-client-ca", cert,
                                "--token-file", token)
        tls = cubeplan.Tls(cert, cert, key, "localhost")
        plan = self.client(address, tls=tls, token_file=token).plan(quick(1))
        self.assertEqual(plan.status, "ok")
        self.assertRaises(cubeplan.AccessDenied, self.client(address, tls=tls).plan, quick(1))

    def test_fork_works_before_the_first_call_and_says_why_not_after(self):
        script = """if True:
            import multiprocessing, sys, cubeplan
            client = cubeplan.Client(sys.argv[1])
            def ask(m):
                try:
                    print(client.plan(cubeplan.Query((m, 64, 64), chip="910B1")).status, flush=True)
                except cubeplan.Forked as error:
                    print("spawn" in str(error), flush=True)
            def in_child(m):
                child = multiprocessing.get_context("fork").Process(target=ask, args=(m,))
                child.start()
                child.join()
            in_child(1), ask(2), in_child(2), in_child(3), ask(4)
        """
        self.assertEqual(run(sys.executable, "-B", "-c", script, self.serve()[1]).split(),
                         ["ok", "ok", "ok", "True", "ok"])

    def test_forks_just_after_a_call_or_within_a_batch_hang_neither_side(self):
        script = """if True:
            import os, sys, cubeplan
            client = cubeplan.Client(sys.argv[1], cache_entries=0)
            queries = [cubeplan.Query((m, 64, 64), chip="910B1") for m in range(1, 200)]
            client.evaluate(queries[0])
            for row, answer in enumerate(client.batch(queries, "evaluate")):
                if row % 50 == 0 and (os.fork() or sys.exit()):
                    os.wait()
                print(answer.plans[0].status, flush=True)
        """
        address = self.serve()[1]
        for _ in range(5):  # Each hang is a race.
            self.assertEqual(run(sys.executable, "-B", "-c", script, address).split(), ["ok"] * 199)

    def test_example_runs_from_the_wheel(self):
        source = shutil.copytree(PACKAGE, self.folder / "source")
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--skip-dependency-check",
            cwd=source)
        output = run(sys.executable, ROOT / "examples/tiling_hook.py", self.serve()[1],
                     env={"PYTHONPATH": next(source.glob("dist/*.whl"))})
        self.assertIn("m=500: ", output)

    def test_generated_modules_are_those_of_the_protos(self):
        protos = sorted((ROOT / "proto").glob("cubeplan/v1/*.proto"))
        run("protoc", "-I", ROOT / "proto", f"--python_out={self.folder}", *protos)
        for proto in protos:
            module = f"cubeplan/v1/{proto.stem}_pb2.py"
            self.assertTrue((self.folder / module).read_text() == (PACKAGE / module).read_text(),
                            f"{module} is out of date; CONTRIBUTING.md has the command")


if __name__ == "__main__":
    unittest.main()
