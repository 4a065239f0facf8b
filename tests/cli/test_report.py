"""The HTML report, as a browser shows it."""

import html
import json
import os
import re
import shutil
import subprocess

from harness import CliTest, HOSTILE_IDS, csv_of, problems

# Uses the page as a reader would, and leaves what it saw in the document.
READER = """<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const column = (i) => all("tbody:not([hidden]) .line").map((row) => row.cells[i]?.textContent);
const seen = {ids: column(0)};
all("#columns button")[5].click();
seen.descending = column(5);
all("#columns button")[5].click();
seen.ascending = column(5);
filter.value = "BF16 nn";
filter.dispatchEvent(new Event("input"));
seen.filtered = column(0);
document.getElementById("show-failed").click();
seen.failed = column(0);
all(".workload:not([hidden]) .share")[0].click();
seen.opened = [".fields b", ".gauges i", ".map path", ".ladder span"].map((s) => all(s).length);
all(".line").forEach((line) => line.click());
all("nav button")[0].click();
seen.tiles = all(".workload:not([hidden]) .tile").map((tile) => tile.textContent);
seen.colours = [".strong", "td.card"].map((s) => getComputedStyle(all(s)[0]).color);
seen.foreign = all("img, script:not([type])").length - 2;
seen.title = document.title;
document.body.dataset.seen = JSON.stringify(seen);
</script>"""

# Counts the rows on show at first, under a filter, and after asking for all.
COUNTER = """<script>
const count = () => [...table.tBodies].filter((row) => row.offsetHeight > 0).length;
const seen = [count()];
applyFilter("p129");
seen.push(count());
applyFilter("");
document.getElementById("show-all").click();
document.body.dataset.seen = JSON.stringify([...seen, count()]);
</script>"""


class ReportTest(CliTest):
    def in_browser(self, page, reader=READER):
        browser = shutil.which("chromium") or shutil.which("chromium-browser")
        if not browser:
            self.skipTest("chromium is not installed")
        self.write("page.html", page.replace("</body>", reader + "</body>"))
        flags = ("--headless --disable-gpu --disable-quic --no-first-run --disable-sync "
                 "--disable-background-networking --disable-component-update "
                 "--user-data-dir=profile --dump-dom").split()
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        result = subprocess.run([browser, *flags, (self.folder / "page.html").as_uri()],
                                cwd=self.folder, env=self.env, capture_output=True, text=True,
                                timeout=300)
        found = re.search(r'<body data-seen="([^"]*)"', result.stdout)
        self.assertTrue(found, result.stderr)
        return json.loads(html.unescape(found.group(1)))

    def test_a_reader_can_sort_filter_and_open_rows_and_ids_stay_text(self):
        rows = [{"id": text, "chip": "910B1", "m": 100 * 2 ** i, "n": 1024, "k": 768, "count": 2}
                for i, text in enumerate(HOSTILE_IDS)]
        rows[1].update(dtype="bf16", default_us=123)
        rows += [{**rows[0], "id": "bad", "base_k": 3},
                 {**rows[0], "id": "range", "m": "", "m_min": 1, "m_max": 2}]
        page = self.cubeplan("report - -o -", stdin=csv_of(rows), code=1).stdout
        self.assertNotRegex(page, r"https?:|\bnan\b|\binf\b")

        seen = self.in_browser(page)
        self.assertEqual(seen["ids"], HOSTILE_IDS + ["bad", "range"])
        self.assertEqual((seen["title"], seen["foreign"]), ("Matmul plans for Ascend910B1", 0))
        times = sorted(map(float, seen["ascending"][:-1]))
        self.assertEqual(list(map(float, seen["ascending"][:-1])), times)
        self.assertEqual(list(map(float, seen["descending"][:-1])), times[::-1])
        self.assertEqual(seen["filtered"], [HOSTILE_IDS[1]])
        self.assertEqual(seen["failed"], ["bad"])
        self.assertNotIn(0, seen["opened"])
        self.assertRegex(seen["tiles"][-1], "measured246 µsOn a card: 1 of 7 problems")
        self.assertNotEqual(*seen["colours"])

    def test_a_long_table_shows_its_first_rows_and_filters_all(self):
        page = self.cubeplan("report - -o -", stdin=problems(130)).stdout
        self.assertEqual(self.in_browser(page, COUNTER), [100, 1, 130])

    def test_totals_are_weighted_by_count(self):
        table = csv_of([{"chip": "910B1", "m": m, "n": 512, "k": 512, "count": count}
                        for m, count in ((16, 7), (512, 3))])
        total = sum(int(row["count"]) * float(row["predicted_us"])
                    for row in self.table("evaluate -", stdin=table))
        page = self.cubeplan("report - -o -", stdin=table).stdout
        shown = re.search(r'class="tile lead">.*?<b>([\d.]+) µs', page).group(1)
        self.assertAlmostEqual(float(shown), total, delta=0.5)

    def test_runners_up_are_not_added_to_the_totals(self):
        totals = set()
        for top in (1, 3):
            table = self.cubeplan(f"tune 512x1024x768 --chip 910B1 --top {top} --format csv").stdout
            page = self.cubeplan("report - -o -", stdin=table).stdout
            totals.add(re.search(r'class="tile lead">.*?<b>([\d.]+) µs', page).group(1))
        self.assertEqual(len(totals), 1)

    def test_the_core_map_tiles_c_across_l2_passes(self):
        page = self.cubeplan("report 2048x1024x512 --chip 910B1 --cores 8 --single-m 256 "
                             "--single-n 256 --l2-m-tiles 4 -o -").stdout
        blocks = re.findall(r"h([\d.]+)v([\d.]+)h-", page)
        self.assertEqual(blocks, [("75.0", "18.8")] * 32)

    def test_a_long_table_lists_its_heaviest_rows_and_totals_all(self):
        # One row a time, so that the explanations come from the store.
        header, light, *_, heavy = problems(2000).splitlines()
        page = self.cubeplan("report - -o -", stdin="\n".join([header, *[light] * 2500, heavy]))
        self.assertEqual(page.stdout.count("<tbody"), 1000)
        self.assertIn('<tbody id="row2501"', page.stdout)
        self.assertIn("2501 problems", page.stdout)
        self.assertLess(len(page.stdout), 12e6)
