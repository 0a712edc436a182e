// Text of any length, with its changed words marked.

const FIRST_CHARACTERS = 3000;
const MORE_CHARACTERS = 100000;
const CONTEXT_CHARACTERS = 240;

// A side's number is its place in the pairs of marks that html.py writes.
const BASELINE = 0;
const CURRENT = 1;
const MARK_TAGS = ["del", "ins"];

/** Cut a text into stretches. The sizes count code points, as Python does, and every second one is marked. */
function stretches(text, sizes) {
  if (!sizes) return [{ text }];
  const characters = Array.from(text);
  let at = 0;
  const cut = (size, index) => ({ text: characters.slice(at, (at += size)).join(""), marked: index % 2 === 1 });
  return sizes.map(cut).filter((stretch) => stretch.text);
}

/** The nearest place to cut that does not split a surrogate pair. */
function safeCut(text, at) {
  return /[\udc00-\udfff]/.test(text[at] ?? "") ? at + 1 : at;
}

/** A long unchanged stretch, cut down to its ends so that the change after it is in sight. */
function folded(text) {
  const [start, end] = [safeCut(text, CONTEXT_CHARACTERS), safeCut(text, text.length - CONTEXT_CHARACTERS)];
  const unfold = button(`${number(end - start)} unchanged characters`, () => {
    unfold.replaceWith(inSteps([{ text: text.slice(start, end) }], "", MORE_CHARACTERS));
  });
  return [text.slice(0, start), unfold, text.slice(end)];
}

/** Laying out a megabyte of text takes seconds, so only `room` characters are drawn until more are asked for. */
function inSteps(parts, markTag, room) {
  const holder = el("span");
  let next = 0;
  for (; next < parts.length && room > 0; next++) {
    const { text, marked } = parts[next];
    if (parts.length > 1 && !marked && text.length > 4 * CONTEXT_CHARACTERS) {
      fill(holder, folded(text));
      room -= 2 * CONTEXT_CHARACTERS;
      continue;
    }
    const shown = text.slice(0, safeCut(text, room));
    fill(holder, marked ? el(markTag, shown) : shown);
    room -= shown.length;
    if (shown.length < text.length) parts[next--] = { text: text.slice(shown.length), marked };
  }
  const rest = parts.slice(next);
  const left = rest.reduce((sum, part) => sum + part.text.length, 0);
  if (!left) return holder;
  const more = button(`${number(left)} more characters`, () => {
    more.replaceWith(inSteps(rest, markTag, MORE_CHARACTERS));
  });
  return fill(holder, more);
}

function prose(text, marks, side) {
  if (!text) return el("div.text.dim", "(empty)");
  return el("div.text", inSteps(stretches(text, marks?.[side]), MARK_TAGS[side], FIRST_CHARACTERS));
}

const code = (text) => el("div.code", prose(text));
const excerpt = (text, size = 200) => (text.length > size ? `${text.slice(0, safeCut(text, size))}…` : text);
const column = (title, ...children) => el("div.column", el("h4", title), children);

/** An expectation or a part of the setup, before and after. */
function rewrite({ what, remark, before, after, marks }) {
  const sides = [column("Before", prose(before, marks, BASELINE)), column("Now", prose(after, marks, CURRENT))];
  const title = el("p", el("strong", what), " ", el("span.dim", remark));
  return el("div.rewrite", title, (before || after) && el("div.columns", sides));
}
