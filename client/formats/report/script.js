"use strict";
// The page is complete without this; it only sorts, filters and opens rows.

const table = document.querySelector("table");
const filter = document.getElementById("filter");
const rows = [...table.tBodies];
const words = new Map(rows.map((row) => [
  row,
  [...row.rows[0].cells].map((cell) => cell.textContent).join(" ").toLowerCase(),
]));

// A row's details wait unparsed, so that a long table loads quickly.
function setOpen(row, open) {
  row.querySelector(".details")?.remove();
  if (open) row.insertAdjacentHTML("beforeend", row.querySelector("script").text);
  row.querySelector("button").setAttribute("aria-expanded", open);
}

// Laying out a thousand rows takes seconds, so the rest wait for a click.
let rowLimit = 100;
function limitRows() {
  const matching = [...table.tBodies].filter((row) => !row.hidden);
  matching.forEach((row, i) => row.classList.toggle("beyond", i >= rowLimit));
  table.classList.add("ready");
  const more = document.getElementById("show-all");
  more.hidden = matching.length <= rowLimit;
  more.textContent = `Show all ${matching.length} rows`;
}

function showAllRows() {
  rowLimit = Infinity;
  limitRows();
}

function applyFilter(text) {
  filter.value = text;
  const wanted = text.toLowerCase().split(/\s+/).filter(Boolean);
  for (const row of rows) {
    row.hidden = !wanted.every((word) => words.get(row).includes(word));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  document.getElementById("matches").value =
      wanted.length ? `${shown} of ${rows.length}` : "";
  limitRows();
}

function sortBy(header) {
  const numeric = "numeric" in header.dataset;
  const before = header.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : numeric;
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");

  const collator = new Intl.Collator(undefined, {numeric: true});
  const keyed = rows.map((row) => {
    const cell = row.rows[0].cells[header.cellIndex];
    const text = cell?.dataset.key ?? cell?.textContent ?? "";
    const key = numeric ? parseFloat(text) : text;
    return {row, key, blank: text === "" || Number.isNaN(key)};
  });
  const compare = (a, b) => numeric ? a - b : collator.compare(a, b);
  keyed.sort((a, b) => a.blank || b.blank
      ? a.blank - b.blank
      : compare(a.key, b.key) * (descending ? -1 : 1));
  table.append(...keyed.map(({row}) => row));
  limitRows();
}

function showWorkload(button) {
  const buttons = [...document.querySelectorAll("nav button")];
  document.querySelectorAll(".workload").forEach((section, i) => {
    section.hidden = buttons[i] !== button;
    buttons[i].setAttribute("aria-pressed", buttons[i] === button);
  });
}

limitRows();
filter.addEventListener("input", () => applyFilter(filter.value));
document.addEventListener("click", ({target}) => {
  const line = target.closest(".line");
  const link = target.closest("a[href^='#row']");
  if (line) {
    setOpen(line.parentNode, !line.parentNode.querySelector(".details"));
  } else if (link) {
    const row = document.querySelector(link.getAttribute("href"));
    if (row?.hidden) applyFilter("");
    if (row?.classList.contains("beyond")) showAllRows();
    if (row) setOpen(row, true);
  } else if (target.closest("#columns th")) {
    sortBy(target.closest("th"));
  } else if (target.closest("nav button")) {
    showWorkload(target.closest("button"));
  } else if (target.id === "show-all") {
    showAllRows();
  } else if (target.id === "show-failed") {
    applyFilter("no plan,");
  }
});
