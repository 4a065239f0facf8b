"""The commands that reach a server, its jobs and the store."""

import gzip
import json
import resource
import shutil
import socket
import subprocess

from harness import CliTest, HOSTILE_IDS, ROOT, csv_of, problems, rows_of, tiling_of

SHAPE = "512x1024x768 --chip 910B1"


class ServerTest(CliTest):
    def dead_address(self):
        """A loopback port that the test holds, and on which nothing listens."""
        held = self.enterContext(socket.socket())
        held.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{held.getsockname()[1]}"

    def test_a_server_that_is_down_exits_4_and_is_named(self):
        address = self.dead_address()
        self.refuses(f"plan {SHAPE} --server {address}", address, code=4)
        self.refuses(f"tune - --format csv --server {address}", address, code=4,
                     stdin=problems(2))

    def test_tune_finishes_on_the_servers_that_live(self):
        _, address = self.serve()
        rows = self.table(f"tune - --effort fast --server {self.dead_address()},{address}",
                          stdin=problems(50))
        self.assertEqual([row["id"] for row in rows], [f"p{i}" for i in range(50)])

    def test_a_job_outlives_its_client_and_keeps_the_users_cells(self):
        _, address = self.serve()
        self.write("t.csv", csv_of(
            [{"id": text, "chip": "910B1", "m": m, "n": 64, "k": 64, "my\\notes": "a\nb\\n"}
             for m, text in enumerate(HOSTILE_IDS)]))
        submit = f"tune t.csv --server {address} --request-id night"
        job = self.cubeplan(f"{submit} --detach").stdout.strip()
        self.assertEqual(self.cubeplan(f"{submit} --detach").stdout.strip(), job)
        self.refuses(f"{submit} --detach --bias", "night")
        [state] = self.table(f"jobs watch {job} --server {address}", code=1)
        self.assertEqual((state["state"], state["rows_failed"]), ("done", "1"))
        self.assertEqual(len(self.table(f"jobs list --server {address}")), 1)

        direct = self.table("tune t.csv", code=1)
        for words in (f"jobs results {job} --server {address}", submit):
            for row, same in zip(self.table(words, code=1), direct, strict=True):
                self.assertEqual({**row, "search_us": ""}, {**same, "search_us": ""})

    def test_a_jobs_results_keep_the_byte_order_mark_of_its_table(self):
        _, address = self.serve()
        for mark in ("\ufeff", ""):
            self.write("t.csv", mark + problems(1))
            job = self.cubeplan(f"tune t.csv --detach --server {address}").stdout
            self.cubeplan(f"jobs watch {job} --server {address}")
            fetched = self.cubeplan(f"jobs results {job} --server {address} --format csv").stdout
            direct = self.cubeplan("tune t.csv --format csv").stdout
            self.assertEqual(fetched.splitlines()[0], direct.splitlines()[0])
            self.assertEqual(fetched.startswith("\ufeff"), bool(mark))

    def test_a_cancelled_job_says_that_rows_are_missing(self):
        _, address = self.serve()
        job = self.cubeplan(f"tune - --detach --server {address}", stdin=problems(3000)).stdout
        [state] = self.table(f"jobs cancel {job} --server {address}")
        self.assertEqual(state["state"], "cancelled")
        self.assertIn("of 3000 rows",
                      self.cubeplan(f"jobs results {job} --server {address}", code=1).stderr)

    def test_a_server_exports_what_its_store_does(self):
        shutil.copy(ROOT / "tests/compat/0.1/store.db", self.folder)
        self.cubeplan("store backup copy.db --db store.db")
        _, address = self.serve("--db copy.db")
        self.cubeplan(f"jobs watch 2 --server {address}")
        self.cubeplan(f"plan 1:64x256x256 --chip 910B1 --effort fast --server {address}")
        far = self.cubeplan(f"store export far --server {address}").stderr
        self.assertEqual(far, self.cubeplan("store export near --db copy.db").stderr)
        self.assertIn("1 measurement", far)
        self.assertEqual(*(gzip.decompress((self.folder / name).read_bytes())
                           for name in ("far", "near")))
        self.refuses(f"store export store.db --server {address}", "not a snapshot")
        self.refuses(f"store export no/such --server {address}", "no/such")
        self.refuses(f"store export far --server {self.dead_address()}", code=4)
        self.assertEqual(list(self.folder.glob("*partial*")), [])

    def test_expand_keeps_the_warning_that_a_search_was_cut(self):
        words = "plan 1:64x6144x4096 --chip 910B1 --effort exhaustive --deadline 0.001 --expand"
        self.assertEqual({"cut short" in row["message"] for row in self.table(words)}, {True})
        self.assertIn("cut short", self.cubeplan(words).stdout)

    def test_tls_and_token_flags_reach_the_server(self):
        if not shutil.which("openssl"):
            self.skipTest("openssl is not installed")
        subprocess.run(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 "
            "-subj /CN=plans -keyout key.pem -out cert.pem".split(),
            cwd=self.folder, check=True, capture_output=True)
        self.write("token", "0123456789abcdef0123456789abcdef\n")
        _, address = self.serve("--db server.db --tls-cert cert.pem --tls-key key.pem "
                                "--tls-client-ca cert.pem --token-file token")
        words = (f"plan {SHAPE} --server {address} --tls-ca cert.pem --tls-server-name plans "
                 "--tls-cert cert.pem --tls-key key.pem")
        self.refuses(words, "token")
        self.refuses(f"{words} --tls-ca key.pem", "key.pem holds no certificate")
        self.refuses("--listen 127.0.0.1:0 --tls-cert cert.pem --tls-key cert.pem",
                     "cert.pem holds no private key", program="cubeplan-server")
        self.cubeplan(f"{words} --token-file token")


class StoreTest(CliTest):
    def stats(self, store):
        return json.loads(self.cubeplan(f"store stats --format json --db {store}").stdout)[0]

    def test_plans_travel_by_snapshot_and_by_backup(self):
        [plan] = self.table(f"plan {SHAPE} --db a.db")
        self.cubeplan("store export plans.snapshot --db a.db")
        self.assertIn("1 plan", self.cubeplan("store merge plans.snapshot --db b.db").stderr)
        self.cubeplan("store backup -o c.db --db b.db")
        self.assertIn("sound", self.cubeplan("store check --db c.db").stdout)
        [listed] = rows_of(self.cubeplan("store list --db c.db --format csv").stdout)
        self.assertEqual((listed["m"], tiling_of(listed)), ("512", tiling_of(plan)))

    def test_a_missing_or_empty_file_does_not_pass_for_a_store(self):
        self.write("empty.db", "")
        for command in ("check", "stats", "list", "prune --stale", "backup b.db", "export s"):
            for store in ("missing.db", "empty.db"):
                self.refuses(f"store {command} --db {store}", store, code=4)
        self.assertEqual([(file.name, file.stat().st_size) for file in self.folder.iterdir()],
                         [("empty.db", 0)])

    def test_prune_deletes_only_what_was_asked(self):
        self.cubeplan(f"plan {SHAPE} --db a.db")
        for words, left in (("--stale", 1), ("--plans --older-than 1", 1), ("--plans", 0)):
            self.cubeplan(f"store prune {words} --db a.db")
            self.assertEqual(self.stats("a.db")["plans"], left)

    def test_one_measurement_is_deleted_by_its_id(self):
        _, address = self.serve()
        self.cubeplan("store merge --db server.db", ROOT / "tests/compat/0.1/plans.snapshot")
        self.cubeplan("measure 64x64x64 --chip 910B1 --top 1 --db server.db --run", "echo 9")
        listing = f"store list --measurements --server {address}"
        first, *rest = self.table(listing)
        self.assertTrue(rest)
        self.assertIn(first["id"], self.cubeplan(listing).stdout)
        prune = f"store prune --id {first['id']} --server {address}"
        self.refuses(f"{prune} --measurements", "excludes")
        self.assertEqual(self.table(prune)[0]["deleted_measurements"], "1")
        self.assertEqual(self.table(listing), rest)
        self.refuses(prune, "no measurement")

    def test_a_backup_onto_a_full_disk_names_the_backup(self):
        self.cubeplan("tune - --effort fast --db a.db", stdin=problems(40))
        said = self.cubeplan(
            "store backup b.db --db a.db", code=2,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))).stderr
        self.assertRegex(said, "cannot write b.db .* has room")
        self.assertNotIn("a.db", said)
        self.assertEqual(list(self.folder.glob("b.db*")), [])

    def test_a_store_of_the_first_schema_is_read_without_a_migration(self):
        shutil.copy(ROOT / "tests/compat/0.1/store.db", self.folder / "a.db")
        self.cubeplan("store backup old.db --db a.db")
        before = (self.folder / "old.db").read_bytes()
        self.cubeplan("store merge old.db --db b.db")
        self.assertEqual((self.folder / "old.db").read_bytes(), before)
        self.assertEqual(self.stats("a.db")["schema_version"], 2)
        (self.folder / "old.db").chmod(0o444)
        self.folder.chmod(0o555)
        self.addCleanup(self.folder.chmod, 0o700)
        [stats] = self.table("store stats --db old.db", **self.unprivileged())
        self.assertEqual((stats["schema_version"], stats["measurements"]), ("1", "1"))

    def test_lookup_works_on_a_read_only_store(self):
        self.cubeplan(f"plan {SHAPE} --db a.db")
        (self.folder / "a.db").chmod(0o444)
        self.folder.chmod(0o555)
        self.addCleanup(self.folder.chmod, 0o700)
        self.cubeplan(f"lookup {SHAPE} --db a.db", **self.unprivileged())
