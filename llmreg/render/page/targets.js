// Several targets on one case.

const sameCase = (result) => JSON.stringify([result.suite, result.case]);
const manyTargets = Object.values(data.run.setups ?? {}).some((targets) => Object.keys(targets).length > 1);
const casesByName = Map.groupBy(manyTargets ? data.cases.filter((item) => item.samples.length) : [], (item) =>
  sameCase(item.result),
);

function targetsSideBySide(item) {
  const items = casesByName.get(sameCase(item.result)) ?? [];
  if (items.length < 2) return null;
  const draw = ({ result, samples }) => {
    const sample = samples.find((each) => each.status === result.status) ?? samples[0];
    const problems = (sample.checks ?? []).filter((check) => check.status !== "pass");
    return column(
      [result === item.result ? result.target : link(caseHash(result), result.target), " ", badge(result.status)],
      finalAnswer(sample, { room: ROOM.card }),
      callNames(sample),
      !sample.error && el("ul.grades", problems.map(grade)),
      el("p.dim", sampleFacts(sample)),
    );
  };
  return withAttributes(section("Every target on this case", el("div.card.targets", items.map(draw))), {
    id: "targets",
  });
}

function disagreementTable(card) {
  const found = data.disagreements
    .filter(({ suite }) => suite === card.suite)
    .map((each) => casesByName.get(sameCase(each)));
  if (!found.length) return el("p.dim", "No case passes on one target and fails on another.");
  const targets = card.rows.map((row) => row.target);
  const cells = (items) => {
    const { result } = items.find((item) => item.result.status !== "pass");
    const cell = (target) => {
      const item = items.find((each) => each.result.target === target);
      return item && [badge(item.result.status), " ", el("span.dim", excerpt(item.samples[0].output, 60))];
    };
    const name = link(`${caseHash(result)}&show=targets`, excerpt(result.case, 60));
    return [[name, " ", el("span.dim", excerpt(result.input ?? "", 60))], ...targets.map(cell)];
  };
  const title = el("h2", "Where the targets disagree ", badge(number(found.length), "accent"));
  return el("div.disagreements", title, table(["case", ...targets], found, 20, cells));
}
