// Text of any length, with its changed words marked.

// How many characters of a text are drawn at first, and how many more on request.
const ROOM = { glance: 400, card: 700, page: 3000, more: 100000 };
const CONTEXT_CHARACTERS = 160;
const CHARACTERS_IN_A_LINE = 60; // what a line break counts as, so that many short lines are cut short too

// A side's number is its place in the pairs of marks that differences.py writes.
const BASELINE = 0;
const CURRENT = 1;
const MARK_TAGS = ["del", "ins"];

const SPACE_SIGNS = { " ": "·", "\t": "→", "\r": "␍", "\n": "↵", "\u00a0": "⍽" };
const ANY_SPACE = /([\s\u200b\u2060])/;
const ANY_SPACE_BUT_PLAIN = /([^\S ]|[\u200b\u2060])/;

/** Cut a text into stretches. The sizes count code points, as Python does, and every second one is marked. */
function stretches(text, sizes) {
  if (!sizes) return [{ text }];
  const characters = Array.from(text);
  let at = 0;
  const cut = (size, index) => ({ text: characters.slice(at, (at += size)).join(""), marked: index % 2 === 1 });
  const parts = sizes.map(cut).filter((stretch) => stretch.text);
  return parts.map((part) => ({ ...part, foldable: !part.marked && parts.length > 1 }));
}

/** Plain spaces get a sign only where nothing else changed. Among changed words they would be clutter. */
function withSpaceShown(text) {
  const sign = (space) => SPACE_SIGNS[space] ?? `\\u${space.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const pieces = text.split(text.trim() ? ANY_SPACE_BUT_PLAIN : ANY_SPACE);
  return pieces.map((piece, index) => (index % 2 ? [el("span.space", sign(piece)), piece === "\n" && piece] : piece));
}

/** The nearest place to cut that does not split a surrogate pair. */
function safeCut(text, at) {
  return /[\udc00-\udfff]/.test(text[at] ?? "") ? at + 1 : at;
}

/** How many of the first characters fit in `room`, and how much of it they take. A `step` of -1 counts the last. */
function fitting(text, room, step = 1) {
  let [size, taken] = [0, 0];
  for (; size < text.length && taken < room; size++) {
    taken += text.at(step > 0 ? size : -size - 1) === "\n" ? CHARACTERS_IN_A_LINE : 1;
  }
  return { size, taken };
}

/** A long unchanged stretch, cut down to its ends so that the change after it is in sight. */
function folded(text) {
  const start = safeCut(text, fitting(text, CONTEXT_CHARACTERS).size);
  const end = safeCut(text, text.length - fitting(text, CONTEXT_CHARACTERS, -1).size);
  const unfold = button(`${number(end - start)} unchanged characters`, () => {
    unfold.replaceWith(inSteps([{ text: text.slice(start, end) }], "", ROOM.more));
  });
  return [text.slice(0, start), unfold, text.slice(end)];
}

/** Laying out a megabyte of text takes seconds, so only `room` characters are drawn until more are asked for. */
function inSteps(parts, markTag, room) {
  const holder = el("span");
  let next = 0;
  for (; next < parts.length && room > 0; next++) {
    const { text, marked, foldable } = parts[next];
    if (foldable && fitting(text, 4 * CONTEXT_CHARACTERS).size < text.length) {
      fill(holder, folded(text));
      room -= next ? 2 * CONTEXT_CHARACTERS : 0; // the first change is always drawn
      continue;
    }
    const { size, taken } = fitting(text, foldable ? Infinity : room);
    const shown = text.slice(0, safeCut(text, size));
    fill(holder, marked ? el(markTag, withSpaceShown(shown)) : shown);
    room -= foldable && !next ? 0 : taken;
    if (shown.length < text.length) parts[next--] = { text: text.slice(shown.length), marked };
  }
  const rest = parts.slice(next);
  const left = rest.reduce((sum, part) => sum + part.text.length, 0);
  if (!left) return holder;
  if (left <= CHARACTERS_IN_A_LINE) return fill(holder, inSteps(rest, markTag, ROOM.more)); // no longer than a button
  const more = button(`${count(left, "more character")}`, () => more.replaceWith(inSteps(rest, markTag, ROOM.more)));
  return fill(holder, more);
}

/** With `marks` and a `side`, what differs from the other side is marked. */
function prose(text, { marks, side, room = ROOM.page } = {}) {
  if (!text) return el("div.text.dim", "(empty)");
  if (!marks && !text.trim()) return el("div.text", withSpaceShown(excerpt(text)));
  return el("div.text", inSteps(stretches(text, marks?.[side]), MARK_TAGS[side], room));
}

const code = (text, options) => el("div.code", prose(text, options));
const excerpt = (text, size = 200) => (text.length > size ? `${text.slice(0, safeCut(text, size))}…` : text);
const column = (title, ...children) => el("div.column", el("h4", title), children);
