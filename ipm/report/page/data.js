
// The trials' data, and the page's address. Text reaches the page only as text nodes, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const endings = data.endings.map(([outcome, result, fault]) => ({ outcome, result, fault }));
const rows = data.rows.map(([task, variant, family, difficulty, scores, ends], number) => {
  const means = data.rungs.map((_, column) => mean(scores.map((repeat) => repeat[column])));
  return { number, task, variant, family, difficulty, scores, ends, means };
});
const columnOf = (name) => data.rungs.findIndex((rung) => rung.name === name);

// What follows the # holds the grid's filters and the open trial, so that reloading, Back and a shared link all work.
const address = () => Object.fromEntries(new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : ""));

function go(changes, asNewEntry = false) {
  const wanted = Object.entries({ ...address(), ...changes }).filter(([, value]) => value);
  const hash = `#${new URLSearchParams(wanted).toString() || "trials"}`;
  if (asNewEntry) history.pushState("trial", "", hash);
  else history.replaceState(history.state, "", hash);
  follow();
}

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
const command = (purpose, verb, flags) =>
  make("p", { className: "command" }, `${purpose}${isAtHome ? "" : ", in the run’s folder"}: `, make("code", {}, `ipm ${verb} ${RUN} ${flags}`));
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

// `options` holds pairs of a value and its words.
function chooser(label, options, chosen, onchange) {
  const select = make("select", { ariaLabel: label }, options.map(([value, words]) => make("option", { value }, words)));
  select.value = chosen;
  select.addEventListener("change", () => onchange(select.value));
  return select;
}
