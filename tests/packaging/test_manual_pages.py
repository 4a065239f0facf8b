"""The manual pages, as `man` shows them."""

import re
import subprocess

from harness import BIN, CliTest

PAGES = BIN.parent / "man1"


class PagesTest(CliTest):
    def helps(self, program, words=""):
        """The name of each page that there should be, with the --help that it must cover."""
        text = self.cubeplan(f"{words} --help", program=program).stdout
        yield "-".join([program, *words.split()]), text
        listed = text.partition("Commands:\n")[2].partition("\n\n")[0]
        for name in re.findall(r"^  (\w+)", listed, re.MULTILINE):
            yield from self.helps(program, f"{words} {name}")

    def test_each_command_has_a_page_with_all_its_flags(self):
        helps = {**dict(self.helps("cubeplan")), **dict(self.helps("cubeplan-server"))}
        self.assertEqual({page.name.removesuffix(".1.gz") for page in PAGES.glob("*")}, set(helps),
                         "the pages need help2man when the build is configured")
        for name, text in helps.items():
            shown = subprocess.run(["man", "--warnings=w", "-l", PAGES / f"{name}.1.gz"],
                                   env={**self.env, "LC_ALL": "C.UTF-8", "MANWIDTH": "80"},
                                   capture_output=True, text=True, check=True)
            self.assertEqual(shown.stderr, "", name)
            self.assertRegex(shown.stdout, rf"(?s)NAME\s+{name} - .*SYNOPSIS.*OPTIONS.*EXAMPLE")
            flags = re.compile(r"--[a-z][-\w]*")
            self.assertEqual(set(flags.findall(text)) - set(flags.findall(shown.stdout)), set())
            self.assertLessEqual(set(re.findall(r"(\S+)\(1\)", shown.stdout.lower())), set(helps))
