// The views that are about the whole run.

function ratesTable() {
  const scores = (row) => [row.score_before, row.score].filter((score) => score != null);
  const columns = [
    ["scope", (row) => row.scope],
    ["cases", (row) => number(row.cases)],
    ["baseline", (row) => row.before != null && percent(row.before)],
    ["pass rate", (row) => percent(row.rate)],
    ["95% interval", (row) => [intervalBar(row), row.interval.map(percent).join(" to ")]],
    [
      "mean score",
      (row) =>
        scores(row)
          .map((score) => score.toFixed(3))
          .join(" → "),
    ],
    ["change", (row) => row.regressed && badge(row.change, "fail")],
  ].filter(([, cell]) => data.rates.some(cell));
  return table(
    columns.map(([name]) => name),
    data.rates.map((row) => columns.map(([, cell]) => cell(row))),
  );
}

function ratesView() {
  if (data.monitor) return printed(data.monitor.printed);
  return [
    printed(data.thresholds),
    section("Rates", data.rates.length ? ratesTable() : el("p.dim", "No case was checked.")),
    data.metrics.map(printed),
  ];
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
  const { run, summary } = data;
  const tallies = { pass: summary.passed, fail: summary.failed, error: summary.errored, unchecked: summary.unchecked };
  const cases = Object.entries({ ...tallies, flaky: summary.flaky }).filter(([, size]) => size);
  const k = summary.pass_hat_k.length;
  const oldest = summary.oldest_replay && moment(new Date(summary.oldest_replay * 1000).toISOString());
  const latencies = `median ${seconds(summary.median_latency)}, p95 ${seconds(summary.p95_latency)}`;
  return facts([
    ["Started", run.started],
    ["Took", run.seconds && seconds(run.seconds)],
    ["Stopped early", run.stopped],
    ["Commit", run.commit],
    ["Suite file", run.config],
    ["Baseline", run.baseline && run.baseline.path + (run.baseline.ref ? ` at ${run.baseline.ref}` : "")],
    ["Against", run.against && `${run.against.ref} (commit ${run.against.commit})`],
    ["Cases", cases.map(([status, size]) => `${number(size)} ${status}`).join(", ")],
    ["Samples", `${number(summary.samples)} planned, ${number(summary.confirming_samples)} drawn to confirm`],
    [`pass@${k}`, k > 1 && percent(summary.pass_at_k.at(-1))],
    [`pass^${k}`, k > 1 && percent(summary.pass_hat_k.at(-1))],
    ["Cut off", summary.truncated && `${count(summary.truncated, "answer")} at the token limit`],
    ["Replayed", summary.replayed && `${count(summary.replayed, "answer")}, the oldest from ${oldest} UTC`],
    ["Latency", summary.median_latency != null && latencies],
    ["Spent", dollars(summary.spent)],
    ["Version", run.llmreg && `llmreg ${run.llmreg}`],
  ]);
}

function runView() {
  const usage = (data.run.usage ?? []).map((each) => [
    each.role,
    each.name,
    number(each.calls) + (each.failed ? `, and ${number(each.failed)} with no usable answer` : ""),
    ...[each.replayed, each.tokens_in, each.tokens_out].map(number),
    dollars(each.failed && !each.calls ? null : each.spent),
  ]);
  const setup = (suite, target, { facts: known, served }) => {
    const pairs = [...Object.entries(known), ["served as", served?.join(", ")]];
    const listed = facts(pairs.map(([name, value]) => [name, value && prose(value)]));
    return el("details.card", el("summary", `${suite} on ${target}`), listed);
  };
  const setups = Object.entries(data.run.setups ?? {}).flatMap(([suite, targets]) =>
    Object.entries(targets).map((target) => [suite, ...target]),
  );
  const header = ["role", "name", "calls", "replayed", "tokens in", "tokens out", "cost"];
  return [
    data.summary && section("Run", runFacts()),
    usage.length > 0 && section("Calls", table(header, usage)),
    setups.length > 0 &&
      section(
        "Setup",
        paged(setups, (each) => setup(...each), 20),
      ),
  ];
}
