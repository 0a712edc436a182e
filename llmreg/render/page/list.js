// The lists of cases, and their filters.

const NOUN = data.monitor ? "trace" : "case";

// How each list of compare/listings.py looks. Every case is in exactly one.
const LOOKS = {
  newly_failing: { tone: "fail", draw: caseCard },
  failing_more: { tone: "fail", draw: caseCard },
  newly_passing: { tone: "pass", draw: caseCard },
  expectation_changed: { tone: "error", draw: caseCard },
  errored: { tone: "error", draw: caseCard },
  failing: { tone: "fail", draw: caseCard },
  fails_on_old_too: { tone: "error", draw: caseCard },
  output_changed: { tone: "accent", draw: caseCard },
};
const GROUPS = Object.fromEntries(
  data.listings.map((listing) => [
    listing.name,
    { tone: "unchecked", draw: caseLine, ...listing, ...LOOKS[listing.name] },
  ]),
);
if (data.monitor && GROUPS.other) GROUPS.other.title = "Other traces";

const STATUSES = ["pass", "fail", "error", "unchecked"];
const FLAGS = ["flaky", "critical"];

const isCritical = (row) => Boolean(row.item.result.critical);
const rowsByGroup = Map.groupBy(
  data.cases.map((item) => Object.assign(item.row, { item })),
  (row) => row.group,
);
const allRows = Object.keys(GROUPS).flatMap((group) =>
  rowsByGroup
    .get(group)
    .sort((first, second) => isCritical(second) - isCritical(first) || (first.rank ?? 0) - (second.rank ?? 0)),
);

function hasStatus(row, status) {
  const { result } = row.item;
  if (FLAGS.includes(status)) return result[status] || row.evidence === status;
  return row.group === status || (row.group !== "removed" && result.status === status);
}

function filteredRows(filters) {
  const [status, suite, tag, target] = ["status", "suite", "tag", "target"].map((name) => filters.get(name));
  const pattern = searchPattern(filters);
  return allRows.filter((row) => {
    const { result } = row.item;
    return (
      (!status || hasStatus(row, status)) &&
      (!suite || result.suite === suite) &&
      (!tag || result.tags?.includes(tag)) &&
      (!target || result.target === target) &&
      (!pattern || pattern.test(searchText(row.item)))
    );
  });
}

/** Each list is drawn at least as far as the case `reaching`. */
function groupSections(rows, pattern, reaching) {
  if (!rows.length) return el("p.empty", `No ${NOUN} matches these filters.`);
  return Object.entries(GROUPS).map(([group, { title, tone, draw }]) => {
    const members = rows.filter((row) => row.group === group);
    if (!members.length) return null;
    const drawRow = (row) => Object.assign(withMatches(draw(row), row.item, pattern), { item: row.item });
    const needed = members.findIndex((row) => row.item === reaching) + 1;
    const cards = group === rows[0].group ? 15 : 5; // the first list is the one that matters most
    const [first, holder] = draw === caseLine ? [50, el("div.lines")] : [cards, el("div")];
    const list = paged(members, drawRow, Math.max(first, needed), holder);
    return withAttributes(section([title, " ", badge(number(members.length), tone)], list), { id: group });
  });
}

function filterBar(filters, onchange) {
  const distinct = (pick) => [...new Set(data.cases.flatMap(({ result }) => pick(result) ?? []))].sort();
  const control = (name, element) => {
    withAttributes(element, { id: `filter-${name}`, "aria-label": `Filter by ${name}` });
    element.value = filters.get(name) ?? "";
    element.oninput = () => {
      if (element.value) filters.set(name, element.value);
      else filters.delete(name);
      onchange();
    };
    return element;
  };
  const menu = (name, values, wording = (value) => value) => {
    const option = (value, text) => withAttributes(el("option", excerpt(text, 60)), { value });
    // A link may name a value that this run lacks; the menu must still show what is filtered.
    const offered = new Set([...values, filters.get(name)].filter(Boolean));
    if (!filters.has(name) && values.length < (name === "tag" ? 1 : 2)) return null; // nothing to choose
    const options = [...offered].map((value) => option(value, wording(value)));
    return control(name, el("select", option("", `Any ${name}`), options));
  };
  return el(
    "div.filters",
    control("text", withAttributes(el("input"), { type: "search", placeholder: "Search inputs, answers and reasons" })),
    menu("status", [...Object.keys(GROUPS), ...STATUSES, ...FLAGS], (status) => GROUPS[status]?.title ?? status),
    menu(
      "suite",
      distinct((result) => result.suite),
    ),
    menu(
      "tag",
      distinct((result) => result.tags),
    ),
    menu(
      "target",
      distinct((result) => result.target),
    ),
  );
}

/** A tile chooses a status, and keeps the other filters. */
function tallies(filters) {
  const withStatus = (status) => `#${new URLSearchParams({ ...Object.fromEntries(filters), status })}`;
  const tile = (hash, tone, figure, label) => el(`div.tile.${tone}`, link(hash, el("b", figure), label));
  const groupTile = ({ name, tone, cases, title }) => tile(withStatus(name), tone, number(cases), title);
  const { passed, cases } = data.totals;
  return [
    tile(withStatus("pass"), "plain", `${number(passed)} of ${number(cases)}`, `${NOUN}s pass`),
    Object.values(GROUPS)
      .filter(({ name }) => name !== "other" || data.listings.length > 1)
      .map(groupTile),
    data.disagreements.length > 0 &&
      tile("#view=scorecard", "accent", number(data.disagreements.length), "Targets disagree"),
  ];
}

function setupChanges() {
  if (!data.changes.length) return null;
  const names = excerpt(data.changes.map((change) => change.what ?? change.title).join(", "));
  const summary = [el("strong", "What changed in the setup"), " ", el("span.dim", names)];
  const changes = () =>
    paged(data.changes, (change) => (change.kind ? printed([change]) : rewrite(change, ROOM.page)), 20);
  return withAttributes(el("div.card", disclosure(summary, changes)), { id: "changes" });
}

function blameCard() {
  if (!data.blame) return null;
  const summary = el("strong", "Which edit broke the cases");
  return withAttributes(
    el(
      "div.card",
      disclosure(summary, () => printed(data.blame.printed), true),
    ),
    { id: "blame" },
  );
}

function missingTraces() {
  const missing = data.monitor ? data.totals.cases - data.cases.length : 0;
  return missing > 0 && el("p.dim", `The report leaves out ${count(missing, "more trace")} that passed.`);
}

/** `onfilter` is called after the reader has changed `filters`. */
function listView(filters, onfilter, reaching) {
  const [tiles, above, lists] = [el("div.tiles"), el("div"), el("div")];
  const shown = withAttributes(el("span.dim"), { id: "shown", role: "status" });
  const draw = (item) => {
    const rows = filteredRows(filters);
    refill(tiles, tallies(filters));
    refill(shown, count(rows.length, NOUN));
    refill(lists, groupSections(rows, searchPattern(filters), item));
  };
  const bar = filterBar(filters, () => {
    draw();
    scrollBy(0, Math.min(0, above.getBoundingClientRect().bottom)); // back to the first result
    onfilter();
  });
  const balance = data.balance && withAttributes(el("p.dim", data.balance), { id: "balance" });
  draw(reaching);
  return el("div", fill(above, tiles, balance, missingTraces(), blameCard(), setupChanges()), fill(bar, shown), lists);
}
