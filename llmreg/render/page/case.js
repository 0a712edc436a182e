// One case: as a line or a card in a list, and in full.

function caseHash({ suite, case: id, target }) {
  return `#${new URLSearchParams({ case: id, suite, target })}`;
}

function caseName(result) {
  const target = manyTargets && el("span.dim", ` on ${result.target}`);
  return [el("span.dim", `${result.suite}/`), excerpt(result.case), target];
}

/** Those that the row's remark does not state. */
function caseBadges({ item, remark = "" }) {
  const tones = { critical: "fail", flaky: "error" };
  return Object.entries(tones).map(([flag, tone]) => item.result[flag] && !remark.includes(flag) && badge(flag, tone));
}

const remarkOn = (row) => row.remark && el("span.remark", withArrows(row.remark));

function caseBar(row, ...more) {
  const { result } = row.item;
  const title = withAttributes(link(caseHash(result), caseName(result)), { class: "case-link" });
  const status = row.group !== "removed" && badge(result.status);
  return el("div.bar", status, el("h3", title), caseBadges(row), remarkOn(row), more);
}

function explanation(row, room) {
  const tone = { newly_passing: "dim", errored: "error.toned" }[row.group] ?? "fail.toned";
  const { reason } = row;
  const isShownAsAnswer = reason === row.item.samples[row.after ?? 0].error;
  return [
    reason && !isShownAsAnswer && el(`div.reason.${tone}`, prose(reason, { room })),
    row.shape && el("p.shape.error.toned", withArrows(row.shape.join("; "))),
    row.parting && el("p.shape.error.toned", row.parting),
    row.edits?.map((edit) => rewrite(edit, room)),
  ];
}

function caseCard(row) {
  const { result } = row.item;
  const variables = Object.entries(result.variables ?? {}).map(([name, value]) => `${name}: ${excerpt(value, 60)}`);
  const demands = ["context", "avoid"].map((name) => result[name] && `${name}: ${excerpt(result[name], 60)}`);
  const line = (label, text) => text && el("div.input", el("span.label", label), prose(excerpt(text, 300)));
  return el(
    "article.card.case",
    caseBar(
      row,
      el("span.grow"),
      result.tags?.map((tag) => el("span.tag", tag)),
    ),
    line("Input", result.input),
    line("With", joined(...variables, ...demands, ...Object.keys(result.files ?? {}))),
    explanation(row, ROOM.card),
    differences(row, true),
  );
}

function caseLine(row) {
  const { result, samples } = row.item;
  const preview = samples.length ? samples[0].output : (result.input ?? "");
  return el("article.case.line", caseBar(row, el("span.preview.dim", excerpt(preview))));
}

/** The edits that `llmreg blame` found behind this case. */
function culpritsOf(result) {
  const isThis = (each) => caseHash(each) === caseHash(result);
  const draw = (culprit) => el("div.culprit", printed(culprit.printed));
  return data.blame?.culprits.filter(({ cases }) => cases.some(isThis)).map(draw);
}

function caseFacts({ result, accepted, samples }) {
  const planned = samples.filter((sample) => !sample.confirming);
  const passes = planned.filter((sample) => sample.status === "pass").length;
  const commands = data.monitor?.commands ?? {};
  const command = Object.hasOwn(commands, result.case) && commands[result.case];
  return facts([
    ["Input", result.input && prose(result.input, { room: ROOM.card })],
    ["Attached", filesOf(result)],
    ...variablesOf(result, ROOM.glance),
    ["Note", result.note && prose(result.note)],
    ["Tags", result.tags?.join(", ")],
    ["From", result.file && `${result.file}:${result.line ?? 1}`],
    ["Passed", planned.length > 1 && result.pass_rate != null && `${passes} of ${planned.length} times`],
    ["Accepted", accepted && `${accepted.at.slice(0, 10)}: ${accepted.reason}`],
    ["To make it a case", command && code(command)],
  ]);
}

function sampleSections(item) {
  const { samples, baseline = [], old_version: old = [] } = item;
  // Conversations are long, so only one is open at first: the one that the case is shown by.
  const shown = samples[item.row.after ?? 0] ?? baseline[0];
  const isOpen = (sample) => sample === shown || !(sample.conversation || sample.steps);
  const current = (sample, index) => sampleCard(sample, `Sample ${index + 1}`, isOpen(sample));
  const earlier = (sample) =>
    sampleCard(
      sample,
      (sample.is_example ? "one example of " : "") + count(sample.copies ?? 1, "sample"),
      isOpen(sample),
    );
  const listed = (title, list, draw) => list.length > 0 && section(title, paged(list, draw, 20));
  return [
    listed(`Samples (${number(samples.length)})`, samples, current),
    listed("Samples of the old version", item.is_old_version ? baseline : old, earlier),
    !item.is_old_version && listed("Baseline samples", baseline, earlier),
  ];
}

function casePage(item) {
  const { result, row } = item;
  const isRemoved = row.group === "removed";
  const title = withAttributes(el("h2", caseName(result)), { tabindex: -1 });
  const findings = () => [
    row.group !== "other" && el("div.bar", el("h3", GROUPS[row.group].title), remarkOn(row)),
    explanation(row, ROOM.page),
    culpritsOf(result),
    differences(row, false),
  ];
  return [
    el("div.bar", !isRemoved && badge(result.status), title, caseBadges(row)),
    caseFacts(item),
    el("article.card.findings", isRemoved ? "This case is in the baseline, but not in this run." : findings()),
    targetsSideBySide(item),
    whatWasSent(result),
    sampleSections(item),
  ];
}
