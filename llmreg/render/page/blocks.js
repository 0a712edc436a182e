// The blocks of render/blocks.py, which the terminal prints too.

const VERDICTS = ["pass", "fail", "inconclusive"];
const verdictTone = (verdict) => (VERDICTS.includes(verdict) ? verdict : "unchecked");
const verdictBadge = (verdict) => badge(verdict, verdictTone(verdict));

const withArrows = (text) => text.replaceAll(" -> ", " → ");
const toned = (tone) => (VERDICTS.includes(tone) ? `${tone}.toned` : tone || "plain");
const markedAs = (mark, text) => el({ removed: "del", added: "ins", same: "span" }[mark], text);

function lineDiff(lines) {
  const signs = { removed: "- ", added: "+ ", same: "  " };
  return el(
    "div.code.lines-changed",
    lines.map(([mark, line]) => el("div.text", signs[mark], markedAs(mark, line))),
  );
}

/** Right answers are on the diagonal, and any other cell that is not empty is a mistake. */
function confusionMatrix(header, rows) {
  const cell = (expected, value, index) => {
    if (!index) return el("th", value);
    if (/(^| )0$/.test(value)) return el("td.dim", withArrows(value));
    return el(header[index] === expected ? "td.shaded.pass" : "td.shaded.fail", withArrows(value));
  };
  const body = rows.map((cells) =>
    el(
      "tr",
      cells.map((value, index) => cell(cells[0], value, index)),
    ),
  );
  return el(
    "div.scroller.matrix",
    el(
      "table",
      el(
        "tr",
        header.map((name) => el("th", name)),
      ),
      body,
    ),
  );
}

function printedTable({ header, rows }) {
  if (header[0].startsWith("expected \\")) return confusionMatrix(header, rows);
  const cell = (value, index) => (header[index] === "verdict" ? verdictBadge(value) : withArrows(value));
  return table(
    header,
    rows.map((cells) => cells.map(cell)),
  );
}

const BLOCKS = {
  Heading: ({ text }) => el("h2", text),
  Line: ({ text, tone }) => el(`p.${toned(tone)}`, withArrows(text)),
  Table: printedTable,
  Quote: ({ text }) => prose(text),
  WordDiff: ({ parts }) =>
    el(
      "div.text",
      parts.map(([mark, text]) => markedAs(mark, text)),
    ),
  LineDiff: ({ lines }) => lineDiff(lines),
  Item: ({ title, remark, body }) =>
    el("div.item", el("p", el("strong", title), " ", el("span.dim", remark)), printed(body)),
};

const printed = (blocks) =>
  blocks.length > 0 &&
  el(
    "div.printed",
    blocks.map((block) => BLOCKS[block.kind](block)),
  );
