"use strict";

for (const picker of document.querySelectorAll(".picker select")) {
  picker.addEventListener("change", () => {
    for (const plot of picker.closest("figure").querySelectorAll("[data-axis]")) plot.hidden = plot.dataset.axis !== picker.value;
  });
}

// A table that is wider than the screen says so.
const overflow = new ResizeObserver((changes) => {
  for (const { target } of changes) {
    const frame = target.closest(".scroll");
    frame.previousElementSibling.hidden = frame.scrollWidth <= frame.clientWidth + 1;
  }
});
for (const frame of document.querySelectorAll(".scroll")) {
  frame.before(Object.assign(document.createElement("p"), { className: "wider", hidden: true, textContent: "Scroll sideways for more columns →" }));
  overflow.observe(frame);
  overflow.observe(frame.firstElementChild);
}

// Paper has nothing to click on, so whatever is folded away is printed too.
addEventListener("beforeprint", () => {
  const folded = [...document.querySelectorAll("section > details:not([open])")];
  for (const details of folded) details.open = true;
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)), { once: true });
});

// The file holds no path, since it may be shared. Opened from a disk, it knows its folder, so its commands work anywhere.
const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);
const isAtHome = location.protocol === "file:" && "inRun" in document.body.dataset;
const RUN = isAtHome ? quoted(decodeURIComponent(location.pathname).replace(/^\/(?=\w:)|\/[^/]*$/g, "")) : ".";
for (const where of isAtHome ? document.querySelectorAll(".command .where") : []) {
  const code = where.nextElementSibling;
  code.textContent = code.textContent.replace(/(?<=ipm \w+ )\./, () => RUN);
  where.remove();
}
