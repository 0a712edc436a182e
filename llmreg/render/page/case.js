// One case: as a line or a card in a list, and in full.

const manyTargets = Object.values(data.run.setups ?? {}).some((targets) => Object.keys(targets).length > 1);

function caseHash({ suite, case: id, target }) {
  return `#${new URLSearchParams({ case: id, suite, target })}`;
}

function caseName(result) {
  const target = manyTargets && el("span.dim", ` on ${result.target}`);
  return [el("span.dim", `${result.suite}/`), excerpt(result.case), target];
}

function caseBadges(result) {
  return [result.critical && badge("critical", "fail"), result.flaky && badge("flaky", "error")];
}

const remarkOn = (row) => row.remark && el("span.remark", row.remark.replace("->", "→"));

function caseBar(row, ...more) {
  const { result } = data.cases[row.case];
  const title = withAttributes(link(caseHash(result), caseName(result)), { class: "case-link" });
  return el("div.bar", !row.removed && badge(result.status), el("h3", title), caseBadges(result), remarkOn(row), more);
}

/** A check's definition, which is compact JSON, spaced and unquoted as in a suite file. */
function definition(name, json) {
  const loosen = (token, key) => (key ? `${key}: ` : token === "," || token === ":" ? `${token} ` : token);
  const text = json.replace(/"(\w+)":|"(?:[^"\\]|\\.)*"|[,:]/g, loosen).replace(/^\{(.*)\}$/s, "$1");
  return el("li", el("strong", name), code(text.startsWith(`${name}: `) ? text.slice(name.length + 2) : text));
}

/** What the case asks for. `focus` narrows the checks to those that a row is about. */
function expectation(result, focus = []) {
  const all = Object.entries(result.expects ?? {});
  const relevant = all.filter(([name]) => focus.includes(name));
  const checks = (relevant.length ? relevant : all).map(([name, rule]) => definition(name, rule));
  if (!result.expected && !checks.length) return el("p.dim", "Nothing is checked.");
  return [result.expected && prose(result.expected), checks.length > 0 && el("ul.expects", checks)];
}

function sideBySide(row, focus) {
  const { result, baseline, is_old_version: isOld } = data.cases[row.case];
  const [before, now] = [baseline?.[row.before]?.[1], result.samples[row.after ?? 0]];
  if (!now) return null;
  return el(
    "div.columns.sides",
    before && column([isOld ? "Old version " : "Baseline ", badge(before.status)], answer(before, row, BASELINE, now)),
    column(["Current ", badge(now.status)], answer(now, before && row, CURRENT, before)),
    column("Expected", expectation(result, focus)),
  );
}

function fieldCells({ field, before, after, varies }) {
  const value = (json) => (json == null ? el("span.dim", "missing") : code(excerpt(json, 400)));
  return [field, value(before), value(after), varies ? el("span.dim", "varies in the baseline too") : ""];
}

function explanation(row) {
  const tone = { newly_passing: "dim", errored: "error.toned" }[row.group] ?? "fail.toned";
  const reason = row.group === "newly_passing" ? row.reason?.replace(/^/gm, "failed before on ") : row.reason;
  return [
    reason && el(`div.reason.${tone}`, prose(reason)),
    row.shape && el("p.shape.error.toned", row.shape.join("; ")),
    row.fields && table(["field", "before", "now", ""], row.fields.map(fieldCells)),
    row.step && el("p.shape.error.toned", row.step),
    row.edits?.map(rewrite),
  ];
}

function caseCard(row) {
  const { result } = data.cases[row.case];
  return el(
    "article.card.case",
    caseBar(row, el("span.grow"), result.tags?.map((tag) => el("span.tag", tag))),
    result.input && el("div.input", el("span.label", "Input"), prose(excerpt(result.input, 400))),
    explanation(row),
    sideBySide(row, row.checks),
  );
}

function caseLine(row) {
  const sample = data.cases[row.case].result.samples[0];
  return el("article.case.line", caseBar(row, el("span.preview.dim", excerpt(sample?.output ?? ""))));
}

function casePage(rows) {
  const { result, baseline = [], accepted, is_old_version: isOld, old_version: old = [] } = data.cases[rows[0].case];
  const title = withAttributes(el("h2", caseName(result)), { tabindex: -1 });
  if (rows[0].removed) return [el("div.bar", title), el("p", "This case is in the baseline, but not in this run.")];
  const about = facts([
    ["Input", result.input && prose(result.input)],
    ["Note", result.note && prose(result.note)],
    ["Target", result.target],
    ["Tags", result.tags?.join(", ")],
    ["From", result.file && `${result.file}:${result.line ?? 1}`],
    ["Pass rate", result.pass_rate != null && percent(result.pass_rate)],
    ["Accepted", accepted && `${accepted.at.slice(0, 10)}: ${accepted.reason}`],
  ]);
  const listing = (row) => [el("div.bar", el("h3", GROUPS[row.group].title), remarkOn(row)), explanation(row)];
  const current = (sample, index) => sampleCard(sample, `Sample ${index + 1}`);
  const earlier = ([copies, sample]) =>
    sampleCard(sample, (sample.variation?.answers ? "one example of " : "") + count(copies, "sample"));
  return [
    el("div.bar", badge(result.status), title, caseBadges(result)),
    about,
    el("article.card", rows.filter((row) => row.group !== "other").map(listing), sideBySide(rows[0])),
    section(`Samples (${number(result.samples.length)})`, paged(result.samples, current, 20)),
    old.length > 0 && section("Samples of the old version", paged(old, earlier, 20)),
    baseline.length > 0 && section(isOld ? "Samples of the old version" : "Baseline samples", paged(baseline, earlier, 20)),
  ];
}
