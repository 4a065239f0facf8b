"""The Python client against real servers on loopback."""

import concurrent.futures
import dataclasses
import faulthandler
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import grpc

import cubeplan
from cubeplan import Client, Query, _wire
from cubeplan.v1 import plan_pb2, service_pb2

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

    def record(self, address, query, tiling):
        """Stores a made-up time."""
        timed = plan_pb2.Measurement(duration_us=500, query=_wire.message_of(
            dataclasses.replace(query, tiling=dataclasses.asdict(tiling))))
        with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            channel.unary_unary("/cubeplan.v1.Planner/RecordMeasurements")(
                service_pb2.RecordRequest(measurements=[timed]).SerializeToString())

    def test_hook_gives_a_measured_winner_inside_a_range(self):
        server, address = self.serve()
        online = self.client(address, timeout=5)
        winner = online.evaluate(quick(37, tiling={"base_k": 16})).tiling
        self.record(address, quick(37), winner)
        kinds = [({}, True), ({"top": 2}, True), ({"tiling": {"base_k": 16}}, True),
                 ({"calibration": {"2201.launch_cycles": 9000}}, True),
                 ({"tiling": {"base_k": 32}}, False), ({"trans_b": True}, False)]
        online.plan_range(quick(64, m_min=1))
        self.assertFalse(any(answer.error for answer in online.batch(
            quick(64, m_min=1, **kind) for kind, _ in kinds[1:])))
        offline = self.client(snapshot=self.snapshot())
        server.kill()
        for client in (online, offline):
            for kind, wins in kinds * 2:
                self.assertEqual(client.tiling_for(quick(37, **kind)) == winner, wins, kind)
            self.assertNotEqual(client.tiling_for(quick(38)), winner)

    def test_hook_gives_the_winner_of_the_operator_that_stock_picks(self):
        address = self.serve()[1]
        online = self.client(address)
        one = quick(1000, 1024, 32768, kernel="stock")
        usual = online.evaluate(one)
        own = dataclasses.replace(one, kernel=usual.stock_kernel)
        winner = online.evaluate(dataclasses.replace(own, tiling={"base_k": 32})).tiling
        self.assertNotEqual(winner, usual.tiling)
        self.record(address, own, winner)
        online.plan_range(quick(1024, 1024, 32768, kernel="stock", m_min=990))
        for client in (online, self.client(snapshot=self.snapshot())):
            self.assertEqual(client.tiling_for(one), winner)

    def test_hook_follows_what_changes_and_refuses_what_is_malformed(self):
        class Tensor:
            value = 1

            def __index__(self):
                return self.value

        client = self.client(self.serve()[1])
        client.plan_range(quick(4096, m_min=1))
        pins, m, cores = {"base_k": 16}, Tensor(), Tensor()
        for value in (1, 1, 2, 2):
            pins["base_k"], m.value, cores.value = 16 * value, 1000 * value, value
            self.assertEqual(client.tiling_for(quick(64, tiling=pins)).base_k, 16 * value)
            self.assertEqual(client.tiling_for(quick(m)), client.lookup(quick(m.value))[0].tiling)
            self.assertEqual(client.tiling_for(quick(64, max_cores=cores)).cores, value)
        ranged = {m: client.tiling_for(quick(m)) for m in range(1, 200, 13)}
        own = {m: client.plan(quick(m)).tiling for m in ranged}
        self.assertNotEqual(own, ranged)
        self.assertEqual({m: client.tiling_for(quick(m)) for m in ranged}, own)
        for query in (quick(14.0), quick(0), quick(14, m_min=1), quick(14, dtype=[]),
                      Query((1, 2), chip="910B1")):
            self.assertRaises(cubeplan.InvalidArgument, client.tiling_for, query)

    def test_query_is_still_an_ordinary_dataclass(self):
        query = Query(shape=(1, 2, 3), chip="910B1", top=2)
        self.assertEqual(vars(query), dataclasses.asdict(query))
        self.assertEqual({query}, {pickle.loads(pickle.dumps(query)), Query(**vars(query))})
        self.assertIsNot(query.tiling, quick(1).tiling)
        self.assertRaises(dataclasses.FrozenInstanceError, setattr, query, "top", 1)
        self.assertRaisesRegex(TypeError, "'trans'", quick, 1, trans=True)
        self.assertRaisesRegex(TypeError, "'chip'", Query, (1, 2, 3))

    def test_snapshot_knows_every_name_of_a_chip_and_chips_of_ones_own(self):
        online = self.client(self.serve()[1])
        [usual] = [chip for chip in online.list_chips() if chip.name == "Ascend950PR_9589"]
        mine = dataclasses.replace(usual, cube_cores=3, vector_cores=6)
        tilings = {chip: online.tiling_for(quick(4096, chip=chip)) for chip in (usual, mine)}
        self.assertEqual((tilings[usual].cores, tilings[mine].cores), (32, 3))
        offline = self.client(snapshot=self.snapshot())
        for chip in (usual, mine, "950PR_9589", "9589", "Ascend910_9589", "910-9589"):
            self.assertEqual(offline.tiling_for(quick(4096, chip=chip)),
                             online.plan(quick(4096, chip=chip)).tiling, chip)
        for chip in ("Ascend910_9579", dataclasses.replace(mine, clock_mhz=1000)):
            self.assertRaisesRegex(cubeplan.NotFound, "in_process=True", offline.tiling_for,
                                   quick(4096, chip=chip))
        for change, cause in (({"arch": "9"}, "2201"), ({"cube_cores": 0}, "cube_cores is 0")):
            self.assertRaisesRegex(cubeplan.InvalidArgument, cause, online.plan,
                                   quick(1, chip=dataclasses.replace(mine, **change)))

    def test_snapshot_answers_a_constraint_that_only_restates_the_chip(self):
        online = self.client(self.serve()[1], cache_entries=0)
        chips = online.list_chips()
        chips += (dataclasses.replace(chips[0], name="Mine", cube_cores=3, vector_cores=6),)
        self.assertFalse(any(one.error for one in online.batch(quick(1, chip=c) for c in chips)))
        offline = self.client(snapshot=self.snapshot())

        def finds(client, query):
            return not next(client.batch([query], "lookup")).error

        for chip in chips:
            named = chip if chip.name == "Mine" else chip.name
            self.assertEqual(
                offline.tiling_for(quick(1, chip=named, max_cores=chip.cube_cores,
                                         l1_budget_bytes=chip.l1_bytes + 1)),
                offline.tiling_for(quick(1, chip=named)))
            for limit in ({"max_cores": chip.cube_cores - 1}, {"l1_budget_bytes": 65536},
                          {"named_fields": {"clock_mhz": chip.clock_mhz}},
                          {"named_fields": {"clock_mhz": 1650}}):
                query = quick(1, chip=named, **limit)
                self.assertEqual(finds(offline, query), finds(online, query), query)

    def test_the_calls_of_one_batch_have_one_name(self):
        names = []

        def run_batch(request, context):
            names.append(dict(context.invocation_metadata()).get("cubeplan-batch"))
            count = len(service_pb2.BatchRequest.FromString(request).queries)
            yield service_pb2.BatchResponse(answers=[{"code": 5}] * count).SerializeToString()

        server = grpc.server(self.enterContext(concurrent.futures.ThreadPoolExecutor(4)), [
            grpc.method_handlers_generic_handler("cubeplan.v1.Planner", {
                "RunBatch": grpc.unary_stream_rpc_method_handler(run_batch)})])
        client = self.client(f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}")
        server.start()
        self.addCleanup(lambda: server.stop(None).wait())
        for batches in (1, 2):
            list(client.batch(map(quick, range(1, 49))))
            self.assertEqual((len(names), len(set(names) - {None})), (3 * batches, batches))

    def test_newer_fields_go_both_ways(self):
        online = self.client(self.serve()[1])
        slow = quick(4096, 4096, 4096, named_fields={"clock_mhz": 900})
        plan = online.plan(slow)
        self.assertGreater(plan.predicted_us, 1.5 * online.plan(quick(*slow.shape)).predicted_us)
        self.assertTrue(0 < plan.low_us < plan.high_us and plan.stock_us > 0, plan)
        self.assertEqual(self.client(snapshot=self.snapshot()).tiling_for(slow), plan.tiling)

    def test_warnings_last_into_the_parts_of_a_range(self):
        online = self.client(self.serve()[1])
        self.assertEqual(online.plan(quick(64)).warnings, ())
        split = {"k": 4096, "tiling": {"single_k": 1024}}
        [warning] = online.plan_range(quick(16, m_min=1, **split))[0].warnings
        self.assertRegex(warning, "^split-k: ")
        [part] = self.client(snapshot=self.snapshot()).lookup(quick(7, **split))
        self.assertIn(warning, part.warnings)
        cut = cubeplan.Plan("ok", None, "a: x. y; z. b-c: w", warned_rules=("a", "b-c"), cut=True)
        self.assertEqual(cut.warnings[:2], ("a: x. y; z", "b-c: w"))
        self.assertRegex(cut.warnings[2], "^cut")

    def test_explains(self):
        client = self.client(self.serve()[1])
        query = quick(512, 512, 512, effort="normal")
        why = client.explain(query)
        self.assertEqual({why.plan.tiling, why.ladder[-1].tiling}, {client.plan(query).tiling})
        self.assertAlmostEqual(sum(term.us for term in why.terms), why.plan.predicted_us, 3)
        self.assertTrue(why.limit and why.suggestions[0].change)

    def test_jobs_go_to_the_first_server_and_come_back_as_they_were_asked(self):
        first, second = self.serve()[1], self.serve(store="b.db")[1]
        client = self.client(first, second)
        queries = [quick(64), quick(0), quick(16, k=65536), quick(32, m_min=1, dtype="bf16"),
                   quick(8, chip=client.list_chips()[0], dtype="int8", c_dtype="fp16", top=2,
                         quant="channel", b_format="nz", max_cores=4, tiling={"base_m": 16},
                         named_fields={"clock_mhz": "900"})]
        job = client.submit_job(queries, name="mine", request_id="once")
        self.assertEqual(client.submit_job(queries, name="mine", request_id="once").id, job.id)
        self.assertRaises(cubeplan.InvalidArgument, client.submit_job, queries[:1],
                          request_id="once")
        self.assertRaisesRegex(cubeplan.InvalidArgument, r"queries\[1\]: dtype", client.submit_job,
                               [quick(1), quick(1, dtype="fp7")])
        job = client.wait_for_job(job.id)
        self.assertEqual((job.state, job.name, job.rows_done, job.rows_failed),
                         ("done", "mine", 5, 2))
        self.assertEqual((client.list_jobs(), self.client(second).list_jobs()), ((job,), ()))
        answers = list(self.client(first).job_results(job.id))
        self.assertEqual([type(answer.error).__name__ for answer in answers[1:3]],
                         ["InvalidArgument", "NoLegalPlan"])
        self.assertEqual(answers[0].plans[0].tiling, client.plan(queries[0]).tiling)
        self.assertEqual([_wire.message_of(answer.query) for answer in answers],
                         list(map(_wire.message_of, queries)))
        self.assertRaises(cubeplan.NotFound, client.job_results, job.id + 7)

    def test_a_long_job_can_be_left_and_cancelled(self):
        client = self.client(self.serve("--threads", "1")[1])
        # The padded name makes the job longer than one message.
        job = client.submit_job(quick(m, 8192, 8192, effort="exhaustive", chip="910B1" + " " * 40)
                                for m in range(4000, 7000))
        self.assertEqual(job.rows, 3000)
        self.assertRaisesRegex(cubeplan.DeadlineExceeded, "goes on", client.wait_for_job, job.id, 0)
        self.assertEqual(client.cancel_job(job.id).state, "cancelled")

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
        alone = subprocess.run(
            [sys.executable, "-c", "import cubeplan; cubeplan.Client(in_process=True)"],
            env={"PYTHONPATH": next(source.glob("dist/*.whl"))}, capture_output=True, text=True)
        self.assertIn("Error: in_process needs the wheel cubeplan-planner", alone.stderr)

    def test_generated_modules_are_those_of_the_protos(self):
        protos = sorted((ROOT / "proto").glob("cubeplan/v1/*.proto"))
        run("protoc", "-I", ROOT / "proto", f"--python_out={self.folder}", *protos)
        for proto in protos:
            module = f"cubeplan/v1/{proto.stem}_pb2.py"
            self.assertTrue((self.folder / module).read_text() == (PACKAGE / module).read_text(),
                            f"{module} is out of date; CONTRIBUTING.md has the command")


if __name__ == "__main__":
    unittest.main()
