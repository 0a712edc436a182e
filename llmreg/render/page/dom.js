// Building elements. Every string becomes a text node, so nothing in a report is ever parsed as markup.

const data = JSON.parse(document.getElementById("data").textContent);

// The characters that `printable` spells out for the terminal.
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]/g;

function printable(text) {
  return text.replaceAll("\r\n", "\n").replace(CONTROLS, (control) => {
    const code = control.charCodeAt(0);
    return code < 256 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16)}`;
  });
}

/** Append strings, nodes and arrays of them. Empty values are skipped, so `condition && child` works. */
function fill(parent, ...children) {
  for (const child of children.flat(Infinity)) {
    if (child) parent.append(typeof child === "string" ? printable(child) : child);
  }
  return parent;
}

function refill(parent, ...children) {
  parent.replaceChildren();
  return fill(parent, children);
}

/** `el("p.dim", "text")` is a paragraph of the class `dim`. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  return fill(element, children);
}

function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

const byId = (id) => document.getElementById(id);
const badge = (text, tone = text) => el(`span.badge.${tone}`, text);
const link = (hash, ...children) => withAttributes(el("a", children), { href: hash });
const section = (title, ...children) => el("section", el("h2", title), children);
const joined = (...parts) => parts.filter(Boolean).join(" · ");

function button(label, onclick) {
  return Object.assign(el("button", label), { type: "button", onclick });
}

/** A definition list of the facts that have a value. */
function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return (
    known.length > 0 &&
    el(
      "dl.facts",
      known.map(([name, value]) => [el("dt", name), el("dd", value)]),
    )
  );
}

/** Draws the first few items into `holder`, and more on request, so that a page's cost does not grow with the run. */
function paged(items, draw, first, holder = el("div"), frame = holder) {
  let shown = 0;
  const more = button("", () => {
    const last = holder.lastElementChild;
    show(50);
    last?.nextElementSibling?.querySelector("a")?.focus({ preventScroll: true });
  });
  more.className = "more";
  function show(size) {
    fill(
      holder,
      items.slice(shown, shown + size).map((item, index) => draw(item, shown + index)),
    );
    shown += size;
    if (shown < items.length) refill(more, `Show more (${number(items.length - shown)} left)`);
    else more.remove();
  }
  const whole = el("div", frame, more);
  show(first);
  return whole;
}

/** On a narrow screen, each row of a wide table becomes a card whose cells are labelled. */
function table(header, rows, first = 50, cellsOf = (row) => row) {
  const body = el("tbody");
  const head = el(
    "thead",
    el(
      "tr",
      header.map((name) => el("th", name)),
    ),
  );
  const cell = (content, index) => withAttributes(el("td", content), { "data-label": printable(header[index]) });
  const frame = el(header.length > 3 ? "div.scroller.wide" : "div.scroller", el("table", head, body));
  return paged(rows, (row) => el("tr", cellsOf(row).map(cell)), first, body, frame);
}

/** Its content is drawn only once it is open. */
function disclosure(summary, draw, open = false) {
  const details = Object.assign(el("details", el("summary", summary), open && draw()), { open });
  if (!open) details.addEventListener("toggle", () => fill(details, draw()), { once: true });
  return details;
}

const number = (value) => value.toLocaleString("en-US");
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const percent = (rate) => (rate == null ? "-" : `${(rate * 100).toFixed(1)}%`);
const moment = (iso) => iso.slice(0, 16).replace("T", " ");

function seconds(time) {
  if (time == null) return "-";
  return time >= 1 ? `${time.toFixed(2)} s` : `${Number((time * 1000).toPrecision(3))} ms`;
}

function dollars(cost) {
  if (cost == null) return "unknown";
  return `$${cost.toFixed(cost >= 1 || !cost ? 2 : cost >= 0.001 ? 4 : 6)}`;
}
