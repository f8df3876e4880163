
// The task grid, and one trial's transcript. Text reaches the page only as text nodes, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const rows = data.rows.map(([task, variant, family, difficulty, scores], number) => {
  const means = data.rungs.map((_, column) => mean(scores.map((repeat) => repeat[column])));
  return { number, task, variant, family, difficulty, scores, means };
});
const PAGE = 100;
const COLOURS = ["#000", "#0074d9", "#ff4136", "#2ecc40", "#ffdc00", "#aaa", "#f012be", "#ff851b", "#7fdbff", "#870c25"];

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat(Infinity).filter((child) => child || child === ""));
  return element;
}

function mean(values) {
  const known = values.filter((value) => value !== null);
  return known.length ? known.reduce((sum, value) => sum + value) / known.length : null;
}

const text = (paragraphs) => paragraphs.map((number) => data.texts[number]).join("\n\n");
const block = (paragraphs) => make("pre", {}, text(paragraphs));
const titled = (title, ...content) => [make("h5", {}, title), content];
const spaced = (name) => name.replaceAll("_", " ");
const amount = (value) => value.toLocaleString("en", value < 1000 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
const joined = (...parts) => parts.filter(Boolean).join(", ");

function score(value) {
  if (value === null || value === undefined) return "–";
  const rounded = value.toFixed(2);
  return rounded === "1.00" && value < 0.9999 ? "0.99" : rounded;
}

function folded(title, content) {
  const details = make("details", {}, make("summary", {}, title));
  details.addEventListener("toggle", () => details.append(make("div", {}, content())), { once: true });
  return details;
}

function chooser(label, options, onchange, chosen = 0) {
  const select = make("select", { ariaLabel: label }, options.map((option) => make("option", {}, option)));
  select.selectedIndex = chosen;
  select.addEventListener("change", () => onchange(select.selectedIndex));
  return select;
}

// The grid

const change = (row) => (row.means[0] === null || row.means.at(-1) === null ? 0 : row.means.at(-1) - row.means[0]);
const VIEWS = {
  "any result": () => true,
  "rungs differ": (row) => new Set(row.means).size > 1,
  "last rung better than first": (row) => change(row) > 1e-9,
  "last rung worse than first": (row) => change(row) < -1e-9,
  "never fully right": (row) => !row.scores.flat().includes(1),
  "repeats differ": (row) => row.scores.some((repeat) => String(repeat) !== String(row.scores[0])),
  "unmeasured": (row) => row.scores.flat().includes(null),
  "has a transcript": (row) => row.number in data.tasks,
};
const filters = new Map();
const labels = ["variant", "family", "difficulty"].filter((key) => new Set(rows.map((row) => row[key])).size > 1);
let shown = PAGE;

function filterBy(name, test) {
  filters.set(name, test);
  shown = PAGE;
  drawGrid();
}

function drawFilters() {
  const search = make("input", { type: "search", placeholder: "Task id", ariaLabel: "Task id" });
  search.addEventListener("input", () => {
    const sought = search.value.trim().toLowerCase();
    filterBy("task", (row) => row.task.toLowerCase().includes(sought));
  });
  const byLabel = labels.map((key) => {
    const values = [...new Set(rows.map((row) => row[key]))];
    const options = [`any ${key}`, ...values.map((value) => value || "none")];
    return chooser(key, options, (index) => filterBy(key, (row) => !index || row[key] === values[index - 1]));
  });
  const byResult = chooser("result", Object.keys(VIEWS), (index) => filterBy("result", Object.values(VIEWS)[index]));
  document.getElementById("filters").append(search, ...byLabel, byResult);
}

function cell(row, column) {
  const value = row.means[column];
  const ariaLabel = `${row.task} on ${data.rungs[column].name}: ${value === null ? "unmeasured" : score(value)}`;
  const button = make("button", { type: "button", className: value === null ? "unknown" : "", ariaLabel }, score(value));
  button.style.setProperty("--score", value ?? 0);
  button.addEventListener("click", () => openTrial(row, column, 0));
  return make("td", {}, button);
}

function drawGrid() {
  const tests = [...filters.values()];
  const kept = rows.filter((row) => tests.every((test) => test(row)));
  const words = (values, scope) =>
    ["task", ...labels].map((key) => {
      const className = key === "task" || key === "variant" ? "word" : "word about";
      return make("th", { scope, className }, values?.[key] ?? (values ? "" : key));
    });
  const head = make("tr", {}, words(null, "col"), data.rungs.map((rung) => make("th", { scope: "col" }, rung.label.replaceAll("+", " +"))));
  const body = kept.slice(0, shown).map((row) => make("tr", {}, words(row, "row"), row.means.map((_, column) => cell(row, column))));
  document.getElementById("grid").replaceChildren(make("thead", {}, head), make("tbody", {}, body));
  document.getElementById("showing").textContent = `Showing ${body.length.toLocaleString("en")} of ${kept.length.toLocaleString("en")}.`;
  document.getElementById("more").hidden = body.length === kept.length;
}

// Puzzles

function drawCells(grid) {
  const width = Math.max(...grid.map((row) => row.length));
  const side = Math.max(7, Math.min(20, Math.floor(220 / Math.max(width, grid.length))));
  const canvas = make("canvas", { width: width * side + 1, height: grid.length * side + 1, role: "img" });
  canvas.ariaLabel = canvas.title = `a grid of ${grid.length} rows and ${width} columns`;
  const pen = canvas.getContext("2d");
  grid.forEach((row, y) =>
    row.forEach((colour, x) => {
      pen.fillStyle = "#555";
      pen.fillRect(x * side, y * side, side + 1, side + 1);
      pen.fillStyle = COLOURS[colour] ?? "#fff";
      pen.fillRect(x * side + 1, y * side + 1, side - 1, side - 1);
    }),
  );
  return canvas;
}

function lastGrid(source) {
  const found = source.replace(/\s/g, "").match(/\[(\[\d{1,3}(,\d{1,3}){0,99}\],?){1,100}\]/g)?.at(-1);
  return found && drawCells(found.slice(2).split("[").map((row) => row.match(/\d+/g).map(Number)));
}

function exhibit(item) {
  const picture = data.images[item.image];
  const drawn = item.grid
    ? (lastGrid(text(item.grid)) ?? block(item.grid))
    : picture
      ? make("img", { src: `data:image/png;base64,${picture}`, alt: item.label })
      : item.image
        ? make("p", {}, "The picture is left out.")
        : block(item.text);
  return make("div", {}, titled(item.label, drawn));
}

function answer(task, paragraphs) {
  const isPuzzle = task.examples.some(([, items]) => items.some((item) => item.grid));
  return [isPuzzle && lastGrid(text(paragraphs)), block(paragraphs)];
}

// One trial

function openTrial(row, column, repeat) {
  const dialog = document.getElementById("trial");
  const rung = data.rungs[column];
  const unit = data.units[`${row.number}/${repeat}`];
  const trial = unit?.trials[rung.name];
  const reopen = (label, ...where) => {
    openTrial(row, ...where);
    dialog.querySelector(`[aria-label=${label}]`).focus();
  };
  const repeats = row.scores.map((scores, number) => `repeat ${number + 1}: ${score(scores[column])}`);
  const header = make(
    "header",
    {},
    make("h3", {}, joined(row.task, row.variant)),
    chooser("rung", data.rungs.map((other) => other.label), (index) => reopen("rung", index, repeat), column),
    chooser("repeat", repeats, (index) => reopen("repeat", column, index), repeat),
    make("button", { type: "button", onclick: () => dialog.close() }, "Close"),
  );
  const missing = unit
    ? "This trial has not run."
    : "This trial’s transcript is left out, to keep the page quick. To bring it in, give this task’s id to: ipm report RUN --tasks ID";
  const body = trial ? transcript(data.tasks[row.number], rung, trial, unit.calls) : make("p", {}, missing);
  dialog.replaceChildren(header, make("div", {}, body));
  if (!dialog.open) dialog.showModal();
}

function transcript(task, rung, trial, calls) {
  const examples = task.examples.map(([name, items]) => [make("h5", {}, name), make("div", { className: "exhibits" }, items.map(exhibit))]);
  const heading = (title) => make("h4", {}, title);
  return [
    make("p", {}, `Ended: ${joined(spaced(trial.outcome), trial.reason)}. ${use(trial.cost, rung)}`),
    heading("Task"),
    block(task.prompt),
    examples,
    trial.submissions.map((submission, number) => [
      heading(trial.submissions.length > 1 ? `Attempt ${number + 1}` : "Submitted"),
      answer(task, submission),
      marks(trial.scores?.[number]),
    ]),
    (trial.drafts.length > 1 || trial.checks.length > 0) && [heading("Candidates"), decisions(trial), candidates(task, trial)],
    trial.calls.length > 0 && [heading("Calls"), inOrder(trial.calls.map((number) => calls[number])).map(call)],
  ];
}

function use(cost, rung) {
  const capped = (key) => key in cost && (cost[key] || rung[key]) && `${spaced(key)} ${cost[key]}${rung[key] === null ? "" : ` (cap ${rung[key]})`}`;
  const figure = (key, name) => key in cost && `${name} ${amount(cost[key])}`;
  const names = { tokens_in: "tokens in", tokens_out: "tokens out", seconds: "seconds", usd: "dollars", joules: "joules" };
  const parts = joined(capped("calls"), capped("tool_calls"), ...Object.entries(names).map(([key, name]) => figure(key, name)));
  return parts && `Charged: ${parts}.`;
}

function marks(result) {
  if (!result) return make("p", {}, "Not scored yet.");
  const quality = result.quality === null ? `Unmeasured (${result.unmeasured})` : `Quality ${score(result.quality)}`;
  const format = result.readable === false ? "no answer could be read" : result.format_ok ? "format obeyed" : "format broken";
  const misses = (result.misses ?? []).map((miss) => make("li", {}, make("code", {}, miss.part), `: ${miss.reason}`));
  return [make("p", {}, make("b", {}, quality), `, ${format}.`, misses.length > 0 && " Failed:"), make("ul", {}, misses)];
}

const draftName = (draft) => `${draft.role === "act" ? "revision" : "candidate"} ${draft.number}`;

function decisions({ drafts, vote, verdict, checks }) {
  const name = (index) => draftName(drafts[index]);
  const tally = vote?.ranking.map((index, place) => `${vote.counts[place]} for ${name(index)}`).join(", ");
  const tie = vote?.counts.length > 1 && vote.counts[0] === vote.counts[1] ? " The tie went to the earliest." : "";
  const picked = verdict && (verdict.picked === null ? "gave no usable verdict" : `picked ${name(verdict.picked)}`);
  const lines = [
    vote && `Vote: ${tally || "no candidate could be read"}.${tie}`,
    verdict && `The verifier saw ${verdict.shown.map(name).join(", ")}, and ${picked}.`,
    ...checks.map((check) => `Check of ${name(check.draft)}: ${check.verdict}.`),
  ];
  return make("ul", {}, lines.filter(Boolean).map((line) => make("li", {}, line)));
}

function candidates(task, trial) {
  return trial.drafts.map((draft, index) => {
    const twin = draft.answer && trial.drafts.slice(0, index).find((other) => other.answer === draft.answer);
    const notes = joined(`quality ${score(trial.draft_scores[index])}`, draft.fate, twin && `same answer as ${draftName(twin)}`);
    return folded(`${draftName(draft)}: ${notes}`, () => answer(task, draft.text));
  });
}

// The journal lists a trial's calls by role. This is the order in which they were made.
function inOrder(calls) {
  const stage = (item) => ({ answer: [0, item.number], verify: [1, 0], plan: [2, 3 * item.number], act: [2, 3 * item.number + 1], check: [2, 3 * item.number + 2] })[item.role];
  const place = (item) => [...(Array.isArray(stage(item)) ? stage(item) : [3, 0]), item.step, item.tool ? 1 : 0];
  return calls.sort((one, other) => place(one).map((value, index) => value - place(other)[index]).find(Boolean) ?? 0);
}

function call(item) {
  const name = `${item.role} ${item.number}${item.step ? `, turn ${item.step + 1}` : ""}`;
  const tools = (list) => list.map((tool) => titled("tool call", block(tool)));
  if (item.tool) {
    return folded(`${name}: tool${item.failed ? ", failed" : ""}`, () => [tools([item.tool]), titled("result", block(item.output))]);
  }
  const [read, written] = item.tokens.map((tokens) => tokens ?? "?");
  return folded(`${name}: ${joined(`${read} tokens in`, `${written} out`, item.finish !== "stop" && spaced(item.finish))}`, () => [
    item.messages.map((message) => [titled(message.role, block(message.text)), tools(message.tool_calls)]),
    item.reasoning && titled("reasoning", block(item.reasoning)),
    titled("reply", block(item.reply)),
    tools(item.tool_calls),
  ]);
}

document.getElementById("more").addEventListener("click", () => {
  shown += 5 * PAGE;
  drawGrid();
});
document.getElementById("trial").addEventListener("click", (event) => {
  const box = event.currentTarget.getBoundingClientRect();
  const outside = event.clientX < box.left || event.clientX > box.right || event.clientY < box.top || event.clientY > box.bottom;
  if (event.target === event.currentTarget && outside) event.currentTarget.close();
});
drawFilters();
drawGrid();
