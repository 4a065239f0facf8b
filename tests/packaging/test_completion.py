"""What the program offers to a shell, and what Tab then does in each shell."""

import os
import pty
import select
import subprocess

from harness import BIN, CliTest, ROOT

SCRIPTS = ROOT / "packaging/completion"

# What is typed before Tab, and the words that the line then has.
LINES = {
    "cubeplan adv": "cubeplan advise",
    "cubeplan store bac": "cubeplan store backup",
    "cubeplan plan 1:64x64x64 --swizzle-o": "cubeplan plan 1:64x64x64 --swizzle-offset",
    "cubeplan plan --effort=ex": "cubeplan plan --effort=exhaustive",
    "cubeplan plan --chip 910b3": "cubeplan plan --chip 910B3",
    "cubeplan compare --dtype bf16,hf": "cubeplan compare --dtype bf16,hf32",
    "cubeplan tune --trans-b my": "cubeplan tune --trans-b my shapes.csv",
    "cubeplan plan --db=my": "cubeplan plan --db=my shapes.csv",
    "cubeplan advise -o fol": "cubeplan advise -o folder",
    "cubeplan-server --tls-cl": "cubeplan-server --tls-client-ca",
    "cubeplan-server --db my": "cubeplan-server --db my shapes.csv",
}


class OffersTest(CliTest):
    def offers(self, words, last=""):
        kind, *lines = self.cubeplan(f"__complete {words}", last).stdout.splitlines()
        return [line.split("\t")[0] for line in lines] if kind == "words" else kind

    def test_it_offers_what_may_come_next(self):
        for words, last, offers in (
                ("", "ex", ["explain", "export"]), ("", "plan", ["plan"]),
                ("jobs", "", ["list", "watch", "results", "cancel"]),
                ("store", "list", ["list"]), ("", "--v", ["--version"]),
                ("store prune", "--s", ["--stale", "--server"]),
                ("plan", "--base", ["--base-m", "--base-n", "--base-k"]),
                ("plan --top", "", []), ("plan --chip", "Ascend910B1", ["Ascend910B1"]),
                ("plan --kernel", "st", ["stock"]), ("export --to", "h", ["header"]),
                ("plan --kernel catlass --template", "mdl", []),
                ("plan --template", "norm", ["norm"]), ("nonsense", "x", []),
                ("tune", "", "files"), ("store backup", "", "files"), ("compare", "", "files"),
                ("measure --emit", "", "folders")):
            self.assertEqual(self.offers(words, last), offers, f"{words} {last}")

    def test_every_value_that_it_offers_is_understood(self):
        for flag in ("chip kernel dtype a-dtype bias-dtype a-format b-format quant epilogue "
                     "cache cann").split():
            values = self.offers(f"evaluate --{flag}")
            self.assertGreater(len(values), 1, flag)
            table = "\n".join([f"m,{flag.replace('-', '_')}",
                               *(f"64,{value}" for value in [*values, "nonsense"])])
            rows = self.table("evaluate - --n 64 --k 64 --chip 910B1", stdin=table, code=1)
            self.assertEqual(["'" in row["message"] and row["status"] == "error" for row in rows],
                             [False] * len(values) + [True], rows)


class ShellTest(CliTest):
    def setUp(self):
        super().setUp()
        self.env |= {"PATH": f"{BIN}:{self.env['PATH']}", "TERM": "dumb"}
        self.write("my shapes.csv", "")
        (self.folder / "folder").mkdir()
        self.write("folder.csv", "")

    def press_tab(self, shell, setup):
        """Types each of LINES into `shell` on a terminal, and checks what Tab makes of it."""
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        process = self.enterContext(subprocess.Popen(
            ["setsid", "--ctty", *shell], stdin=theirs, stdout=theirs, stderr=theirs,
            cwd=self.folder, env=self.env))
        self.addCleanup(process.kill)

        def enter(keys):
            os.write(ours, f"{keys}\n".encode())
            shown = b""
            while b"READY>" not in shown.partition(b"\n")[2]:
                self.assertTrue(select.select([ours], [], [], 60)[0], shown)
                shown += os.read(ours, 4096)

        enter(f"{setup}; PS1=REA''DY'> '")
        for typed, line in LINES.items():
            enter(f"{typed}\t\x01echo >line ")  # Ctrl-A goes to the start of the line.
            self.assertEqual(self.read("line").rstrip("/\n"), line)

    def test_bash(self):
        self.press_tab(["bash", "--norc"], f"source '{SCRIPTS}/cubeplan.bash'")

    def test_zsh(self):
        (self.folder / "_cubeplan").symlink_to(SCRIPTS / "cubeplan.zsh")
        self.press_tab(["zsh", "-f"], "bindkey -e; fpath+=$PWD; autoload compinit; compinit -u -D")

    def test_fish(self):
        for typed, line in LINES.items():
            offers = subprocess.check_output(
                ["fish", "--no-config", "-c", "source $argv[1]; complete -C $argv[2]",
                 SCRIPTS / "cubeplan.fish", typed], cwd=self.folder, env=self.env, text=True)
            words = [offer.split("\t")[0].rstrip("/") for offer in offers.splitlines()]
            start = typed.rpartition(" ")[0]
            self.assertEqual([f"{start} {word}" for word in words], [line])
