
// The task grid, and its filters.

const PAGE = 100;
const ROUNDING = 1.5e-4; // scores are given to four places
const grid = document.getElementById("grid");
const labels = ["variant", "family", "difficulty"].filter((key) => new Set(rows.map((row) => row[key])).size > 1);
const everyColumn = data.rungs.map((_, column) => column);
const inFigures = (scores) => !scores.includes(null); // figures use the repeats that every rung has a score for
const differ = (scores) => new Set(scores.filter((value) => value !== null)).size > 1;
const rowsOfTask = new Map();
for (const row of rows) rowsOfTask.set(row.task, [...(rowsOfTask.get(row.task) ?? []), row]);

// As a step counts it: a task's mean over its variants and repeats.
function rise(row, from, to) {
  const repeats = rowsOfTask.get(row.task).flatMap((each) => each.scores).filter(inFigures);
  return mean(repeats.map((scores) => scores[to] - scores[from])) ?? 0;
}

// A view tests either a whole row, or one trial.
const ofRows = (words, row) => ({ words, row });
const ofTrials = (words, test) => ({ words, trial: (row, repeat, column) => test(endings[row.ends[repeat][column]], row.scores[repeat]) });
const ofResult = (words, result) => [result, ofTrials(words, (ending, scores) => ending.result === result && inFigures(scores))];
// A count of a step's tasks names the rung that it starts `from`, and goes by each task's mean. Otherwise every trial counts.
const ofStep = (words, sign) => ({
  words,
  start(row, repeat, column, from) {
    const scores = row.scores[repeat];
    const moved = (start) => inFigures(scores) && sign * (scores[column] - scores[start]) > 0;
    return from === undefined ? data.rungs[column].below.find(moved) : moved(from) && sign * rise(row, from, column) > ROUNDING ? from : undefined;
  },
  trial(...which) {
    return this.start(...which) !== undefined;
  },
});
const seen = (key) => [...new Set(endings.map((ending) => ending[key]))].filter((value) => value && value !== "pending").sort();
const VIEWS = new Map([
  ["", ofRows("any result", () => true)],
  ["mended", ofStep("mended by a step", 1)],
  ["broken", ofStep("broken by a step", -1)],
  ["better", ofRows("last rung better than first", (row) => rise(row, data.climb[0], data.climb.at(-1)) > ROUNDING)],
  ["worse", ofRows("last rung worse than first", (row) => rise(row, data.climb[0], data.climb.at(-1)) < -ROUNDING)],
  ["differ", ofRows("rungs differ", (row) => row.scores.some(differ))],
  ["unsteady", ofRows("repeats differ", (row) => everyColumn.some((column) => differ(row.scores.map((scores) => scores[column]))))],
  ["never", ofRows("never fully right", (row) => row.scores.some(inFigures) && !row.scores.flat().includes(1))],
  ofResult("right", "right"),
  ofResult("partly right", "partial"),
  ofResult("wrong", "wrong"),
  ofResult("unreadable", "unreadable"),
  ofResult("refused", "refused"),
  ["unmeasured", ofTrials("unmeasured", (ending) => ending.result === "unmeasured")],
  ["pending", ofTrials("not run yet", (ending) => ending.result === "pending")],
  ...seen("outcome").map((name) => [`ended:${name}`, ofTrials(`ended: ${spaced(name)}`, (ending) => ending.outcome === name)]),
  ...seen("fault").map((name) => [`fault:${name}`, ofTrials(`no usable answer: ${spaced(name)}`, (ending) => ending.fault === name)]),
  ["kept", ofRows("has a transcript", (row) => row.number in data.tasks)],
]);

let shown = PAGE;
let drawn = null; // the filters that the grid was last drawn with

function drawFilters() {
  const search = make("input", { type: "search", name: "find", placeholder: "Task id", ariaLabel: "Task id" });
  search.addEventListener("input", () => go({ find: search.value }));
  const select = (name, label, options) => Object.assign(chooser(label, options, "", (value) => go({ [name]: value, from: "" })), { name });
  const values = (key) => [...new Set(rows.map((row) => row[key] || "none"))].map((value) => [value, value]);
  document.getElementById("filters").append(
    search,
    ...labels.map((key) => select(key, key, [["", `any ${key}`], ...values(key)])),
    select("show", "result", [...VIEWS].map(([value, view]) => [value, view.words])),
    select("rung", "on which rung", [["", "on any rung"], ...data.rungs.map((rung) => [rung.name, `on ${rung.label}`])]),
  );
}

// The repeats of a cell that the view picks out, or null where the view is of whole rows.
function picker({ show, rung, from }) {
  const view = VIEWS.get(show ?? "") ?? VIEWS.get("");
  const [only, base] = [columnOf(rung), columnOf(from)];
  const picks = (row, column) =>
    only >= 0 && column !== only ? [] : [...row.scores.keys()].filter((repeat) => view.trial(row, repeat, column, base < 0 ? undefined : base));
  return { view, picks: view.trial ? picks : () => null, keeps: view.row ?? ((row) => everyColumn.some((column) => picks(row, column).length)) };
}

function cell(row, column, picked, view, from) {
  const value = row.means[column];
  const pending = row.ends.every((ends) => endings[ends[column]].outcome === "pending");
  const ariaLabel = `${joined(row.task, row.variant)} on ${data.rungs[column].label}: ${pending ? "not run yet" : value === null ? "unmeasured" : score(value)}`;
  const className = value === null ? "unknown" : picked ? (picked.length ? "picked" : "other") : "";
  const button = make("button", { type: "button", className, ariaLabel, tabIndex: -1, id: `cell-${row.number}-${column}` }, score(value));
  button.style.setProperty("--score", value ?? 0);
  button.addEventListener("click", () => {
    // The worst repeat is the one that explains a mean below 1.
    const rank = (repeat) => (data.units[`${row.number}/${repeat}`] ? 0 : 1e-6) + (row.scores[repeat][column] ?? 2);
    const [repeat] = [...(picked?.length ? picked : row.scores.keys())].sort((one, other) => rank(one) - rank(other));
    const beside = picked?.length && (from ?? data.rungs[view.start?.(row, repeat, column)]?.name);
    go({ task: row.task, posed: row.variant, on: data.rungs[column].name, repeat: repeat + 1, beside }, true);
  });
  return make("td", {}, button);
}

function drawGrid(filters) {
  const { view, picks, keeps } = picker(filters);
  const sought = (filters.find ?? "").trim().toLowerCase();
  const labelled = (row) => labels.every((key) => !filters[key] || (row[key] || "none") === filters[key]);
  const kept = rows.filter((row) => row.task.toLowerCase().includes(sought) && labelled(row) && keeps(row));
  const words = (values, scope) =>
    ["task", ...labels].map((key) => {
      const className = key === "task" || key === "variant" ? "word" : "word about";
      return make("th", { scope, className }, values?.[key] ?? (values ? "" : key));
    });
  const head = make("tr", {}, words(null, "col"), data.rungs.map((rung) => make("th", { scope: "col" }, rung.label.replaceAll("+", " +"))));
  const cells = (row) => everyColumn.map((column) => cell(row, column, picks(row, column), view, filters.from));
  const body = kept.slice(0, shown).map((row) => make("tr", {}, words(row, "row"), cells(row)));
  grid.replaceChildren(make("thead", {}, head), make("tbody", {}, body));
  grid.querySelector("button")?.setAttribute("tabindex", 0);
  const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
  const trials = view.trial && !filters.from && kept.reduce((sum, row) => sum + everyColumn.flatMap((column) => picks(row, column)).length, 0);
  const total = joined(counted(new Set(kept.map((row) => row.task)).size, "task"), trials && `with ${counted(trials, "such trial")}`);
  document.getElementById("showing").textContent = `${total}.${body.length < kept.length ? ` The first ${counted(body.length, "row")} are shown.` : ""}`;
  document.getElementById("more").hidden = body.length === kept.length;
}

function follow() {
  const now = address();
  const filters = JSON.stringify(Object.entries(now).filter(([key]) => !(key in NO_TRIAL)));
  if (filters !== drawn) {
    [drawn, shown] = [filters, PAGE];
    for (const control of document.getElementById("filters").children) {
      if (control.value !== (now[control.name] ?? "")) control.value = now[control.name] ?? "";
    }
    document.querySelector("#filters [name=rung]").hidden = !VIEWS.get(now.show)?.trial;
    drawGrid(now);
  }
  showTrial(now);
}

// The grid is one stop for the Tab key, and the arrow keys move within it.
grid.addEventListener("focusin", (event) => {
  grid.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
  event.target.tabIndex = 0;
});
grid.addEventListener("keydown", (event) => {
  const buttons = [...grid.querySelectorAll("button")];
  const [place, width] = [buttons.indexOf(event.target), data.rungs.length];
  const [left, right] = [place % width, width - 1 - (place % width)];
  const move = { ArrowLeft: -Math.min(1, left), ArrowRight: Math.min(1, right), ArrowUp: -width, ArrowDown: width, Home: -left, End: right }[event.key];
  if (move === undefined || event.altKey || event.metaKey) return;
  event.preventDefault();
  buttons[place + move]?.focus();
});
document.getElementById("more").addEventListener("click", () => {
  shown += 5 * PAGE;
  drawGrid(address());
});
const toGrid = () => document.getElementById("trials").scrollIntoView();
for (const link of document.querySelectorAll("a.counted")) link.addEventListener("click", () => setTimeout(toGrid));
addEventListener("hashchange", follow);
drawFilters();
follow();
if (Object.keys(address()).length) toGrid();
if (left) left.top = scrollY;
