// What differs between an earlier sample and today's. A card in a list shows the start of it, and a case's page all.

const CHANGED_STEPS_IN_A_CARD = 3;
const FIELDS_IN_A_CARD = 5;

/** An expectation, a step's text or a part of the setup, before and after. */
function rewrite({ what, remark, before, after, marks }, room) {
  const sides = [
    column("Before", prose(before, { marks, side: BASELINE, room })),
    column("Now", prose(after, { marks, side: CURRENT, room })),
  ];
  const title = el("p", el("strong", what), " ", el("span.dim", remark));
  return el("div.rewrite", title, (before || after) && el("div.columns", sides));
}

function fieldTable(fields, most) {
  const cells = ({ field, before, after, varies }) => {
    const value = (json, tag) => (json == null ? el("span.dim", "missing") : el(`${tag}.code`, excerpt(json, 400)));
    const name = [el("span.code", field), varies && el("span.dim", " (varied before too)")];
    return [name, value(before, "del"), value(after, "ins")];
  };
  return el("div.fields", table(["field", "before", "now"], fields.map(cells), most));
}

/** Runs of pairings: each one that differs alone, and neighbours that are the same together. */
function foldedRuns(pairings) {
  const runs = [];
  for (const pairing of pairings) {
    if (pairing.same && runs.at(-1)?.[0].same) runs.at(-1).push(pairing);
    else runs.push([pairing]);
  }
  return runs;
}

/** Two lists of steps, each step beside its earlier self. `sides` has the lists, and `titles` their names. */
function alignedSteps(pairings, sides, { titles, noun, room, most = 50 }) {
  const numberOf = (side, at) =>
    sides[side].slice(0, at + 1).filter((step) => isSpoken(step) === isSpoken(sides[side][at])).length;
  const cell = (pairing, side) => {
    const places = [pairing.before, pairing.now];
    const [step, other] = [sides[side][places[side]], sides[1 - side][places[1 - side]]];
    if (!step) return el("div.cell.absent");
    const name = el(`${other && stepName(other) === stepName(step) ? "span" : MARK_TAGS[side]}.tool`, stepName(step));
    const remark = !other && el("span.dim", side === CURRENT ? " new" : " no longer there");
    // Another result is no news where the arguments are others too.
    const follows = (label) => label === "result" && pairing.marks?.arguments;
    const isMinor = (label) => (other ? !pairing.marks?.[label] || follows(label) : label !== "arguments");
    return el(
      "div.cell",
      el(
        "div",
        el("span.side", `${titles[side]}: `),
        el("span.dim", `${numberOf(side, places[side])}. `),
        name,
        remark,
      ),
      stepTexts(step, { marks: pairing.marks, side, room, isMinor }),
    );
  };
  const pair = (pairing) => el("div.pair", cell(pairing, BASELINE), cell(pairing, CURRENT));
  const draw = (run) => {
    if (!run[0].same) return pair(run[0]);
    const names = run
      .map((pairing) => sides[CURRENT][pairing.now])
      .filter((step) => !isSpoken(step))
      .map(stepName);
    const summary = el("span.dim", joined(count(run.length, `unchanged ${noun}`), excerpt(names.join(", "))));
    return el(
      "div.unchanged",
      disclosure(summary, () => paged(run, pair, 50)),
    );
  };
  const runs = foldedRuns(pairings);
  const changed = runs.flatMap((run, index) => (run[0].same ? [] : [index]));
  const heading = el(
    "div.pair.heading",
    titles.map((title) => el("h4.cell", title)),
  );
  return paged(runs, draw, changed[most] ?? runs.length, el("div.aligned", heading));
}

/** Where both samples fail, their statuses say nothing, so each check that changed is named instead. */
function standing(sample, other) {
  const statusOf = (each, name) => each.checks?.find((check) => check.name === name)?.status;
  const moved = (sample.checks ?? []).filter(
    ({ name, status }) => other && (statusOf(other, name) ?? status) !== status,
  );
  if (other?.status !== sample.status || !moved.length) return badge(sample.status);
  return moved.map(({ name, status }) => [badge(`${excerpt(name, 40)}: ${status}`, status), " "]);
}

/** A check in words. Its first line says what that kind of check does, which a card has no room for. */
function definition(name, words, inCard) {
  const [meaning, ...lines] = words.split("\n");
  const settings = lines.map((line) => line.replace(/^ {2}/, "")).join("\n");
  const about = meaning.startsWith(`${name}: `) ? meaning.slice(name.length + 2) : meaning;
  const room = inCard ? ROOM.glance : ROOM.page;
  return el(
    "li",
    el("strong", name),
    " ",
    !(inCard && settings) && el("span.dim", about),
    settings && code(settings, { room }),
  );
}

/** What the case asks for. A card has only the checks that it is about. */
function expectation({ result, expects, row }, inCard) {
  const all = Object.entries(expects ?? {});
  const relevant = all.filter(([name]) => inCard && row.checks?.includes(name));
  const checks = (relevant.length ? relevant : all).map(([name, words]) => definition(name, textOf(words), inCard));
  if (!result.expected && !checks.length) return el("p.dim", "Nothing is checked.");
  const room = inCard ? ROOM.card : ROOM.page;
  return [result.expected && prose(result.expected, { room }), checks.length > 0 && el("ul.expects", checks)];
}

function earlierTitle(item) {
  return item.is_old_version ? `Old version (${excerpt(data.run.against.ref, 30)})` : "Baseline";
}

function answersSideBySide(row, before, now, inCard) {
  const { item, marks } = row;
  const room = inCard ? ROOM.card : ROOM.page;
  const side = (title, sample, other, number) =>
    column(
      [title, " ", standing(sample, other)],
      finalAnswer(sample, { marks, side: number, other, room }),
      !row.calls && callNames(sample),
    );
  return el(
    "div.columns.sides",
    before && side(earlierTitle(item), before, now, BASELINE),
    side(before ? "Now" : "Answer", now, before, CURRENT),
    column("Expected", expectation(item, inCard)),
  );
}

function differences(row, inCard) {
  const { item } = row;
  const [before, now] = [item.baseline?.[row.before], item.samples[row.after ?? 0]];
  const titles = [earlierTitle(item), "Now"];
  const options = inCard ? { titles, room: ROOM.glance, most: CHANGED_STEPS_IN_A_CARD } : { titles, room: ROOM.page };
  const aligned = (pairings, part, noun) =>
    alignedSteps(pairings, [before[part] ?? [], now[part] ?? []], { ...options, noun });
  const showsSteps = row.steps && !inCard;
  // The last turn is the answer, which is shown anyway.
  const turnsDiffer = row.turns?.slice(0, -1).some((pairing) => !pairing.same);
  const turns = () => aligned(row.turns, "conversation", "message");
  const hasMore = showsSteps || row.calls || turnsDiffer;
  return [
    row.fields && fieldTable(row.fields, inCard ? FIELDS_IN_A_CARD : 50),
    !showsSteps && row.parting_changes?.map((change) => rewrite(change, options.room)),
    row.calls && [el("h5.part", "Tool calls"), aligned(row.calls, "conversation", "call")],
    showsSteps && [el("h5.part", "Steps inside the application"), aligned(row.steps, "steps", "step")],
    turnsDiffer && !row.calls && [el("h5.part", "Conversation"), turns()],
    hasMore && el("h5.part", "Final answer"),
    answersSideBySide(row, before, now, inCard),
    turnsDiffer &&
      row.calls &&
      !inCard &&
      el("div.part", disclosure(el("strong", "What was said, side by side"), turns)),
  ];
}
