// The lists of cases, and their filters.

const GROUPS = {
  newly_failing: { title: "Newly failing", tone: "fail", draw: caseCard },
  fails_on_old_too: { title: "Fails on the old version too", tone: "error", draw: caseCard },
  newly_passing: { title: "Newly passing", tone: "pass", draw: caseCard },
  output_changed: { title: "Output changed", tone: "accent", draw: caseCard },
  expectation_changed: { title: "Expectation changed", tone: "error", draw: caseCard },
  errored: { title: "Errors", tone: "error", draw: caseCard },
  failing: { title: data.groups.newly_failing.length ? "Also failing" : "Failing", tone: "fail", draw: caseCard },
  added: { title: "Added", tone: "unchecked", draw: caseLine },
  removed: { title: "Removed", tone: "unchecked", draw: caseLine },
  other: { title: "Other cases", tone: "unchecked", draw: caseLine },
};
const DIFF_GROUPS = ["newly_failing", "newly_passing", "output_changed"];
const STATUSES = ["pass", "fail", "error", "unchecked"];
const FLAGS = ["flaky", "critical"];

const isCritical = (row) => Boolean(data.cases[row.case].result.critical);
const allRows = Object.keys(GROUPS).flatMap((group) =>
  data.groups[group]
    .map((row) => Object.assign(row, { group, removed: group === "removed" }))
    .sort((first, second) => isCritical(second) - isCritical(first)),
);

function sampleTexts(sample) {
  const call = ({ name, args, result }) => [name, args, result];
  return [
    sample.output,
    sample.error,
    sample.checks.map((check) => [check.reason, check.votes?.map((each) => each.reason)]),
    sample.messages?.map((message) => [message.content, message.tool_calls?.map(call)]),
    sample.retrieved?.map((each) => [each.id, each.text]),
  ];
}

/** Built at the first search, not when the page opens. */
function searchText(item) {
  if (!item.searchText) {
    const { suite, case: id, target, tags, input, expected, note, samples } = item.result;
    const answers = [...samples, ...(item.baseline ?? []).map(([, sample]) => sample)].map(sampleTexts);
    const texts = [`${suite}/${id}`, target, tags, input, expected, note, answers].flat(Infinity);
    item.searchText = [...new Set(texts)].join("\n").toLowerCase();
  }
  return item.searchText;
}

function hasStatus(row, result, status) {
  if (FLAGS.includes(status)) return result[status] || row.evidence === status;
  return row.group === status || (!row.removed && result.status === status);
}

function filteredRows(filters) {
  const [status, suite, tag, target] = ["status", "suite", "tag", "target"].map((name) => filters.get(name));
  const text = filters.get("text")?.trim().toLowerCase();
  return allRows.filter((row) => {
    const item = data.cases[row.case];
    const { result } = item;
    return (
      (!status || hasStatus(row, result, status)) &&
      (!suite || result.suite === suite) &&
      (!tag || result.tags?.includes(tag)) &&
      (!target || result.target === target) &&
      (!text || searchText(item).includes(text))
    );
  });
}

function groupSections(rows) {
  if (!rows.length) return el("p.empty", "No case matches these filters.");
  return Object.entries(GROUPS).map(([group, { title, tone, draw }]) => {
    const members = rows.filter((row) => row.group === group);
    if (!members.length) return null;
    const list = draw === caseLine ? paged(members, draw, 50, el("div.lines")) : paged(members, draw, 15);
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
    const options = [...offered].map((value) => option(value, wording(value)));
    return control(name, el("select", option("", `Any ${name}`), options));
  };
  const groups = Object.keys(GROUPS).filter((group) => data.groups[group].length);
  return el(
    "div.filters",
    control("text", withAttributes(el("input"), { type: "search", placeholder: "Search inputs, answers and reasons" })),
    menu("status", [...groups, ...STATUSES, ...FLAGS], (status) => GROUPS[status]?.title ?? status),
    menu("suite", distinct((result) => result.suite)),
    menu("tag", distinct((result) => result.tags)),
    menu("target", distinct((result) => result.target)),
  );
}

function tallies() {
  const { cases, passed, pass_rate: rate } = data.summary;
  const tile = (hash, tone, figure, label) => el(`div.tile.${tone}`, link(hash, el("b", figure), label));
  const worthATile = (group) =>
    DIFF_GROUPS.includes(group) ? data.has_baseline : group !== "other" && data.groups[group].length;
  const groupTile = (group) => {
    const size = data.groups[group].length;
    return tile(`#status=${group}`, size ? GROUPS[group].tone : "unchecked", number(size), GROUPS[group].title);
  };
  return el(
    "div.tiles",
    Object.keys(GROUPS).filter(worthATile).map(groupTile),
    tile("#status=pass", "plain", `${number(passed)} of ${number(cases)}`, "Cases pass"),
    rate != null && tile("#view=rates", "plain", percent(rate), "Pass rate"),
  );
}

function setupChanges() {
  if (!data.changes.length) return null;
  const names = excerpt(data.changes.map((change) => change.what).join(", "));
  const summary = el("summary", el("strong", "What changed in the setup"), " ", el("span.dim", names));
  return withAttributes(el("details.card", summary, paged(data.changes, rewrite, 20)), { id: "changes" });
}

/** `onfilter` is called after the reader has changed `filters`. */
function listView(filters, onfilter) {
  const lists = el("div");
  const shown = withAttributes(el("span.dim"), { id: "shown", role: "status" });
  const draw = () => {
    const rows = filteredRows(filters);
    refill(shown, count(new Set(rows.map((row) => row.case)).size, "case"));
    refill(lists, groupSections(rows));
  };
  const bar = filterBar(filters, () => {
    draw();
    onfilter();
  });
  draw();
  return el("div", tallies(), setupChanges(), fill(bar, shown), lists);
}
