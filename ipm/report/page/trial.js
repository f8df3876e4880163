
// One trial, beside the same task on another rung.

const COLOURS = ["#000", "#0074d9", "#ff4136", "#2ecc40", "#ffdc00", "#aaa", "#f012be", "#ff851b", "#7fdbff", "#870c25"];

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

const dialog = document.getElementById("trial");
const NO_TRIAL = { task: "", posed: "", on: "", repeat: "", beside: "" };

let left = null; // where the reader was, while a trial is open

// Going back in the history moves both the page and the focus, and may do so just after its event.
function returnToGrid() {
  if (!left) return;
  const { cell, top } = left;
  const restore = () => {
    if (dialog.open) return;
    scrollTo(scrollX, top);
    document.getElementById(cell)?.focus({ preventScroll: true });
  };
  left = null;
  restore();
  requestAnimationFrame(restore);
}

// Of the rungs that lead to this one, that whose score is furthest from its own.
function neighbour(scores, column) {
  const { below, nearest } = data.rungs[column];
  const apart = (other) => (scores[other] === null || scores[column] === null ? 0 : Math.abs(scores[other] - scores[column]));
  return [...below].sort((one, other) => apart(other) - apart(one))[0] ?? nearest ?? -1;
}

function showTrial({ task, posed = "", on, repeat: counted, beside }) {
  const row = task && rows.find((each) => each.task === task && each.variant === posed);
  const [column, repeat] = [columnOf(on), (counted ?? 1) - 1];
  const lack = !row ? `task ${joined(task, posed)}` : column < 0 ? `rung ${on ?? "named in the link"}` : !row.scores[repeat] && `repeat ${counted} of ${task}`;
  const notice = Object.assign(document.getElementById("no-trial"), { hidden: !(task && lack) });
  if (lack) {
    dialog.close();
    returnToGrid();
    notice.textContent = task ? `This link leads to no trial: the run has no ${lack}. Choose one below.` : "";
    return task && notice.scrollIntoView({ block: "center" });
  }
  left ??= { cell: `cell-${row.number}-${column}`, top: scrollY };
  const other = beside === undefined ? neighbour(row.scores[repeat], column) : columnOf(beside);
  const columns = other < 0 || other === column ? [column] : [column, other];
  const rungs = data.rungs.map((rung) => [rung.name, rung.label]);
  const others = [["-", "alone"], ...rungs.filter(([name]) => name !== on).map(([name, label]) => [name, `beside ${label}`])];
  const repeats = row.scores.map((scores, number) => [number + 1, `repeat ${number + 1}: ${score(scores[column])}`]);
  const focused = dialog.contains(document.activeElement) && document.activeElement.ariaLabel;
  const header = make(
    "header",
    {},
    make("h3", {}, joined(row.task, row.variant)),
    make("button", { type: "button", onclick: () => dialog.close() }, "Close"),
    make(
      "div",
      {},
      chooser("rung", rungs, on, (name) => go({ on: name, beside: beside === "-" && beside })),
      rungs.length > 1 && chooser("beside", others, data.rungs[columns[1]]?.name ?? "-", (name) => go({ beside: name })),
      repeats.length > 1 && chooser("repeat", repeats, repeat + 1, (number) => go({ repeat: number })),
    ),
  );
  dialog.replaceChildren(header, make("div", {}, sideBySide(row, repeat, columns)));
  if (!dialog.open) dialog.showModal();
  if (focused) dialog.querySelector(`select[aria-label="${focused}"]`)?.focus();
  dialog.scrollTop = 0;
}

function sideBySide(row, repeat, columns) {
  const [task, unit] = [data.tasks[row.number], data.units[`${row.number}/${repeat}`]];
  const side = (column) => {
    const rung = data.rungs[column];
    const trial = unit?.trials[rung.name];
    const missing = data.is_ingested
      ? make("p", {}, "It was run elsewhere, so there is no transcript.")
      : endings[row.ends[repeat][column]].outcome === "pending"
        ? [make("p", {}, "This trial has not run."), document.querySelector("main > header .command")?.cloneNode(true)]
        : command("This trial’s transcript is left out, to keep the page quick. To bring it in", "report", quoted(`--tasks=${row.task}`));
    const title = make("h4", { className: "rung" }, `${rung.label}: ${score(row.scores[repeat][column])}`);
    return make("article", {}, title, trial && !data.is_ingested ? transcript(task, rung, trial, unit) : missing);
  };
  const sides = columns.map(side);
  // Where the two stand one above the other, the second is far down.
  const inShort = (column, place) => {
    const trial = unit?.trials[data.rungs[column].name];
    const said = trial && !("review" in trial) && text(trial.submissions[0]).trim().replace(/\s+/g, " ");
    return make(
      "button",
      { type: "button", onclick: () => sides[place].scrollIntoView() },
      make("b", {}, `${data.rungs[column].label}: ${score(row.scores[repeat][column])}`),
      trial && make("span", {}, joined(spaced(trial.outcome), "calls" in trial.cost && `calls ${trial.cost.calls}`)),
      Boolean(said) && make("q", {}, said.length > 60 ? `…${said.slice(-60)}` : said),
    );
  };
  const examples = task?.examples.map(([name, items]) => [make("h5", {}, name), make("div", { className: "exhibits" }, items.map(exhibit))]);
  return [
    columns.length > 1 && make("div", { className: "both" }, columns.map(inShort)),
    task && !data.is_ingested && [make("h4", {}, "Task"), make("div", { className: "task" }, block(task.prompt)), examples],
    make("div", { className: "pair" }, sides),
  ];
}

function transcript(task, rung, trial, unit) {
  const heading = (title) => make("h4", {}, title);
  const calls = () => trial.calls.map((number) => call(unit.calls[number], unit.messages));
  const ended = trial.cap ? `at its cap of ${trial.cap}` : joined(spaced(trial.outcome), trial.reason);
  return [
    make("p", {}, `Ended: ${ended}. ${use(trial.cost, trial.cap ? { calls: null, tool_calls: null } : rung)}`),
    "review" in trial && [marks(trial.scores?.[0], false), review(trial.review)],
    !("review" in trial) && trial.submissions.map((submission, number) => [
      heading(trial.submissions.length > 1 ? `Attempt ${number + 1}` : "Submitted"),
      answer(task, submission),
      marks(trial.scores?.[number]),
    ]),
    turns(trial.calls.map((number) => unit.calls[number]), unit.messages),
    "review" in trial && folded("What it printed", () => block(trial.submissions[0])),
    trial.log && folded("Its standard error, or its traceback", () => block(trial.log)),
    (trial.drafts.length > 1 || trial.checks.length > 0) && [heading("Candidates"), decisions(trial), candidates(task, trial)],
    trial.calls.length > 0 && ("review" in trial ? folded("Every request, whole", calls) : [heading("Calls"), calls()]),
  ];
}

function review(found) {
  if (!found) return make("p", {}, "Its diff and its tests’ output are written when the run is scored.");
  const kinds = { "+": "added", "-": "removed", "@": "note" };
  const lines = text(found.diff).split("\n").map((line) => make("span", { className: kinds[line[0]] ?? "" }, `${line}\n`));
  return [
    make("h4", {}, "Changes"),
    text(found.diff).trim() ? make("pre", { className: "diff" }, lines) : make("p", {}, "It changed no file."),
    make("h4", {}, "The tests’ output"),
    block(found.tests),
    command("This may quote the hidden tests. To share the results without it", "export", "--public"),
  ];
}

// An agent that runs its own tools sends each result with its next request, after the last thing that the model said.
function turns(calls, messages) {
  const made = calls.filter((item) => !item.tool);
  if (!made.some((item) => item.tool_calls.length) || !(data.changes_files || made.length === calls.length)) return [];
  const turn = (item) => {
    const sent = conversation(item.last_message, messages);
    const since = sent.findLastIndex((message) => message.role === "assistant");
    return [
      since >= 0 && sent.slice(since + 1).map((message) => titled(message.role === "tool" ? "result" : message.role, block(message.text))),
      text(item.reply).trim() && titled("the model says", block(item.reply)),
      item.tool_calls.map((tool) => titled("command", block(tool))),
    ];
  };
  return [make("h4", {}, "Turns"), make("div", { className: "turns" }, made.map(turn).flat(Infinity).filter(Boolean))];
}

function use(cost, rung) {
  const capped = (key) => key in cost && (cost[key] || rung[key]) && `${spaced(key)} ${cost[key]}${rung[key] === null ? "" : ` (of at most ${rung[key]})`}`;
  const figure = (key, name) => key in cost && `${name} ${amount(cost[key])}`;
  const names = { tokens_in: "tokens in", tokens_out: "tokens out", seconds: "seconds", wall_seconds: "real seconds", usd: "dollars", joules: "joules" };
  const parts = joined(capped("calls"), capped("tool_calls"), ...Object.entries(names).map(([key, name]) => figure(key, name)));
  return parts && `Used: ${parts}.`;
}

function marks(result, hasFormat = true) {
  if (!result) return make("p", {}, "Not scored yet.");
  const quality = result.quality === null ? `Unmeasured (${result.unmeasured})` : `Quality ${score(result.quality)}`;
  const format = result.readable === false ? "no answer could be read" : result.format_ok ? "format obeyed" : "format broken";
  const misses = (result.misses ?? []).map((miss) => make("li", {}, make("code", {}, miss.part), `: ${miss.reason}`));
  const withheld = `The expected values are withheld, since this page may be shared. The pack’s owner has them in the suite, under private_refs/${data.pack}/.`;
  return [
    make("p", {}, make("b", {}, quality), hasFormat ? `, ${format}.` : ".", misses.length > 0 && " Failed:"),
    misses.length > 0 && [make("ul", {}, misses), make("p", { className: "note" }, withheld)],
  ];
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

function conversation(last, messages) {
  const found = [];
  for (let number = last; number !== null; number = messages[number].after) found.push(messages[number]);
  return found.reverse();
}

function call(item, messages) {
  const name = `${item.role} ${item.number}${item.step ? `, turn ${item.step + 1}` : ""}`;
  const tools = (list) => list.map((tool) => titled("tool call", block(tool)));
  if (item.tool) {
    return folded(`${name}: tool${item.failed ? ", failed" : ""}`, () => [tools([item.tool]), titled("result", block(item.output))]);
  }
  const [read, written] = item.tokens.map((tokens) => tokens ?? "?");
  return folded(`${name}: ${joined(`${read} tokens in`, `${written} out`, item.finish !== "stop" && spaced(item.finish))}`, () => [
    conversation(item.last_message, messages).map((message) => [titled(message.role, block(message.text)), tools(message.tool_calls)]),
    item.reasoning && titled("reasoning", block(item.reasoning)),
    titled("reply", block(item.reply)),
    tools(item.tool_calls),
  ]);
}

dialog.addEventListener("close", () => {
  if (dialog.open || !address().task) return;
  if (history.state === "trial") history.back();
  else go(NO_TRIAL);
});
dialog.addEventListener("click", (event) => {
  const box = dialog.getBoundingClientRect();
  const outside = event.clientX < box.left || event.clientX > box.right || event.clientY < box.top || event.clientY > box.bottom;
  if (event.target === dialog && outside) dialog.close();
});
