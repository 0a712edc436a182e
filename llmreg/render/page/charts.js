// Charts, as inline SVG.

function svg(tag, attributes, ...children) {
  return fill(withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);
}

const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);
const scale = (low, high, from, to) => (value) => from + ((value - low) / (high - low || 1)) * (to - from);

/** Round values that span `low` to `high` in about four steps. */
function ticks(low, high) {
  const rough = (high - low || 1) / 4;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * ([1, 2, 5].find((multiple) => multiple * unit >= rough * 0.999) ?? 10);
  const first = Math.floor(low / step + 1e-9);
  const last = Math.max(Math.ceil(high / step - 1e-9), first + 1);
  return Array.from({ length: last - first + 1 }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}

const shareTicks = (shares) => ticks(Math.max(0, Math.min(0.92, ...shares.map((share) => share - 0.02))), 1);
const wholePercent = (share) => `${Math.round(share * 100)}%`;
const axisDollars = (cost) => `$${cost.toLocaleString("en-US", { maximumSignificantDigits: 3 })}`;

/** A plotting area with its horizontal grid. */
function frame(title, width, height, yTicks, format) {
  const box = { left: 58, right: width - 20, top: 16, bottom: height - 40 };
  const y = scale(yTicks[0], yTicks.at(-1), box.bottom, box.top);
  const grid = yTicks.map((tick) => [
    svg("line", { class: "grid", x1: box.left, x2: box.right, y1: y(tick), y2: y(tick) }),
    label(box.left - 8, y(tick) + 4, "end", format(tick)),
  ]);
  const chart = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title }, grid);
  return { chart, box, y };
}

function dot(x, y, radius, tone, tip) {
  return svg("circle", { class: `dot ${tone}`, cx: x, cy: y, r: radius }, svg("title", {}, tip));
}

const isThisRun = (run) => run.run === data.run.id;

/** One figure over the runs. Each dot has the colour of its run's verdict; this report's is larger. */
function historyChart(title, pick, format, isShare) {
  const runs = data.history;
  const points = runs.map((run, index) => ({ run, index, value: pick(run) })).filter((point) => point.value != null);
  const values = points.map((point) => point.value);
  if (isShare ? !values.length : !values.some(Boolean)) return null;
  const fitsShare = isShare && values.every((value) => value >= 0 && value <= 1);
  const yTicks = fitsShare ? shareTicks(values) : ticks(Math.min(0, ...values), Math.max(...values));
  const { chart, box, y } = frame(`${title} by run`, 380, 200, yTicks, format);
  const x = scale(0, runs.length - 1, box.left + 8, box.right - 8);
  const mark = ({ run, index, value }) => {
    const radius = isThisRun(run) ? 6 : runs.length > 50 ? 2.5 : 4;
    const tip = joined(format(value), moment(run.started), run.commit, run.verdict);
    return dot(x(index), y(value), radius, verdictTone(run.verdict), tip);
  };
  fill(
    chart,
    svg("polyline", { class: "trend", points: points.map(({ index, value }) => `${x(index)},${y(value)}`).join(" ") }),
    points.map(mark),
    label(box.left, box.bottom + 22, "start", moment(runs[0].started)),
    runs.length > 1 && label(box.right, box.bottom + 22, "end", moment(runs.at(-1).started)),
  );
  const own = points.find(({ run }) => isThisRun(run));
  return el(
    "figure.card",
    el("figcaption", title, " ", own && el("span.dim", `${format(own.value)} in this run`)),
    chart,
  );
}

/** Dots are numbered and named in a legend, since names beside them would collide where targets are alike. */
function qualityAgainstCost(card) {
  const rows = card.rows.filter((row) => row.cost != null && row.quality != null);
  if (!rows.length) return null;
  const reference = card.rows.find((row) => row.target === card.reference);
  const floor = reference.quality == null ? null : Math.max(0, reference.quality - card.margin);
  const yTicks = shareTicks([...rows.map((row) => row.quality), floor ?? 1]);
  const width = Math.min(640, Math.max(340, innerWidth - 60));
  const { chart, box, y } = frame("Quality against cost", width, 320, yTicks, wholePercent);
  const xTicks = ticks(0, Math.max(...rows.map((row) => row.cost)));
  const x = scale(0, xTicks.at(-1), box.left, box.right - 10);
  const tone = (row) => (row.target === card.recommended ? "pass" : row.difference === "worse" ? "fail" : "accent");
  const figures = (row) => joined(percent(row.quality), dollars(row.cost), row.difference);
  fill(
    chart,
    floor != null && svg("line", { class: "margin", x1: box.left, x2: box.right, y1: y(floor), y2: y(floor) }),
    xTicks.map((tick) => label(x(tick), box.bottom + 22, "middle", axisDollars(tick))),
    label((box.left + box.right) / 2, box.bottom + 37, "middle", "Cost of one sample of every case"),
    rows.map((row, index) => [
      dot(x(row.cost), y(row.quality), 10, tone(row), `${row.target}: ${figures(row)}`),
      withAttributes(label(x(row.cost), y(row.quality) + 4, "middle", `${index + 1}`), { class: "on-dot" }),
    ]),
  );
  const entry = (row, index) => {
    const advice = row.target === card.recommended && badge("recommended", "pass");
    const text = el("div", el("strong", row.target), " ", advice, el("div.dim", figures(row)));
    return el("li", badge(`${index + 1}`, tone(row)), text);
  };
  const margin = `Dashed: the margin, ${Number((card.margin * 100).toFixed(2))} points below ${card.reference}.`;
  const legend = el("div", el("ul.grades", rows.map(entry)), floor != null && el("p.dim", margin));
  return el("figure.card", el("figcaption", "Quality against cost"), el("div.plot", chart, legend));
}

/** A rate within its interval, and a tick where the baseline was. */
function intervalBar({ rate, interval: [low, high], before, regressed }) {
  const x = scale(0, 1, 5, 155);
  return svg(
    "svg",
    { class: `interval ${regressed ? "fail" : "accent"}`, viewBox: "0 0 160 14", "aria-hidden": true },
    svg("line", { class: "grid", x1: x(0), x2: x(1), y1: 7, y2: 7 }),
    svg("rect", { x: x(low), width: Math.max(0, x(high) - x(low)), y: 3, height: 8, rx: 4 }),
    before != null && svg("line", { class: "before", x1: x(before), x2: x(before), y1: 0, y2: 14 }),
    svg("circle", { class: "dot", cx: x(rate), cy: 7, r: 4 }),
  );
}
