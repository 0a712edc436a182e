// The views that are about the whole run.

function ratesTable(rates) {
  const scores = (row) =>
    [row.score_before, row.score].filter((score) => score != null).map((score) => score.toFixed(3));
  const columns = [
    ["scope", ({ row }) => row.scope],
    ["cases", ({ row }) => number(row.cases)],
    ["baseline", ({ row }) => row.before != null && percent(row.before)],
    ["pass rate", ({ row }) => percent(row.rate)],
    ["95% interval", ({ row }) => [intervalBar(row), row.interval.map(percent).join(" to ")]],
    ["mean score", ({ row }) => scores(row).join(" → ")],
    ["change", ({ change }) => change && el("span.fail.toned", change)],
  ].filter(([, cell]) => rates.some(cell));
  const header = columns.map(([name]) => name);
  return table(header, rates, 50, (rate) => columns.map(([, cell]) => cell(rate)));
}

/** The rates that are 100%, and were before, are folded away. */
function ratesSection() {
  if (!data.rates.length) return section("Rates", el("p.dim", "No case was checked."));
  const [telling, flawless] = [false, true].map((wanted) => data.rates.filter((rate) => rate.flawless === wanted));
  const legend =
    "The band is where the true rate probably lies, given this many cases. The upright tick is the baseline.";
  return section(
    "Rates",
    telling.length > 0 && [ratesTable(telling), el("p.dim", legend)],
    flawless.length > 0 &&
      el(
        "div.part",
        disclosure(`${count(flawless.length, "rate")} of 100%`, () => ratesTable(flawless)),
      ),
  );
}

function ratesView() {
  if (data.monitor) return printed(data.monitor.printed);
  return [printed(data.thresholds), ratesSection(), data.metrics.map(printed)];
}

function scorecardView() {
  const draw = ({ card, printed: blocks }) =>
    el("section", printed(blocks), qualityAgainstCost(card), disagreementTable(card));
  return data.scorecards.map(draw);
}

function historyView() {
  const checks = [...new Set(data.history.flatMap((run) => Object.keys(run.scores)))].sort();
  const scoreChart = (name) => {
    const pick = (run) => (Object.hasOwn(run.scores, name) ? run.scores[name] : null);
    return historyChart(name, pick, (score) => score.toFixed(2), true);
  };
  const cells = (run) => [
    [moment(run.started), isThisRun(run) && el("span.dim", " (this run)")],
    run.commit || "-",
    verdictBadge(run.verdict),
    number(run.cases),
    percent(run.pass_rate),
    dollars(run.cost),
    seconds(run.p95_latency),
  ];
  const charts = [
    historyChart("Pass rate", (run) => run.pass_rate, percent, true),
    historyChart("Cost", (run) => run.cost, axisDollars),
    historyChart("p95 latency", (run) => run.p95_latency, seconds),
  ];
  const thisRun = data.history.some(isThisRun) ? "The large one is this run." : "This run is not among them.";
  const legend = el(
    "p.dim",
    `These runs selected the same cases. A dot has the colour of its run's verdict. ${thisRun}`,
  );
  const header = ["started", "commit", "verdict", "cases", "pass rate", "cost", "p95 latency"];
  return [
    section(`History of ${count(data.history.length, "run")}`, el("div.charts", charts), legend),
    checks.length > 0 && section("Mean score of each check", paged(checks, scoreChart, 12, el("div.charts"))),
    section("Runs", table(header, data.history.map(cells).reverse())),
  ];
}

function runFacts() {
  const { run } = data;
  return facts([
    ["Started", run.started],
    ["Took", run.seconds && seconds(run.seconds)],
    ["Stopped early", run.stopped],
    ["Commit", run.commit && run.commit + (run.uncommitted ? " + edits" : "")],
    ["Suite file", run.config],
    ["Traces", run.traces],
    ["Baseline", run.baseline && run.baseline.path + (run.baseline.ref ? ` at ${run.baseline.ref}` : "")],
    ["Version", run.llmreg && `llmreg ${run.llmreg}`],
  ]);
}

function runView() {
  const setup = (suite, target, { facts: known, served }) => {
    const pairs = [...Object.entries(known), ["served as", served?.join(", ")]];
    const listed = facts(pairs.map(([name, value]) => [name, value && prose(value)]));
    return el("details.card", el("summary", `${suite} on ${target}`), listed);
  };
  const setups = Object.entries(data.run.setups ?? {}).flatMap(([suite, targets]) =>
    Object.entries(targets).map((target) => [suite, ...target]),
  );
  return [
    section(
      "Run",
      data.run_facts.map((text) => el("p", text)),
      runFacts(),
    ),
    setups.length > 0 &&
      section(
        "Setup",
        paged(setups, (each) => setup(...each), 20),
      ),
  ];
}
