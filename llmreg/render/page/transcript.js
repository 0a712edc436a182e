// One sample: its answer, conversation, steps, documents and grades.

const STEP_KINDS = ["tool", "model", "embedding", "retrieval"];
const CODE_LABELS = ["arguments", "result", "parameters", "tools"];
const SETUP_LABELS = ["system prompt", "parameters", "tools"];

const isSpoken = (step) => !STEP_KINDS.includes(step.kind);
const textOf = (value) => (typeof value === "string" ? value : data.shared[value.shared]);
const stepName = (step) => (step.kind === "tool" ? step.name : `${step.kind} ${step.name ?? ""}`.trim());

/** `marks` are by label. Texts for which `isMinor` holds are folded to a line. */
function stepTexts(step, { marks, side, room, isMinor }) {
  const draw = ([label, value]) => {
    const text = textOf(value);
    const whole = () => (CODE_LABELS.includes(label) ? code : prose)(text, { marks: marks?.[label], side, room });
    if (!label) return whole();
    const isFolded = isMinor?.(label) && text.length > 80;
    const body = isFolded ? disclosure(el("span.dim", excerpt(text)), whole) : whole();
    return el("div.step-text", el("span.label", label), body);
  };
  return [
    Object.entries(step.texts).map(draw),
    step.files && attachments(step.files.map((file) => [file.name ?? "attachment", file.sha256])),
    step.problem && el("div.error.toned", prose(step.problem)),
  ];
}

/** What was said as bubbles, and the other steps as a numbered timeline. */
function timeline(steps, room = ROOM.page) {
  const isMinor = (label) => label === "result" || SETUP_LABELS.includes(label);
  let counted = 0;
  const draw = (step) => {
    const texts = stepTexts(step, { room, isMinor });
    if (isSpoken(step)) return el(`div.bubble.${step.kind}`, el("div.role", step.kind), texts);
    const title = [el("span.tool", stepName(step)), " ", el("span.dim", step.figures)];
    return withAttributes(el(step.problem ? "div.step.error" : "div.step", title, texts), { "data-step": ++counted });
  };
  return paged(steps, draw, 100, el("div.chat"));
}

/** Beside `other`, the documents that came, left or changed places are marked. */
function documents(retrieved, other, side) {
  const [ownIds, otherIds] = [retrieved, other?.retrieved ?? []].map((list) => list.map((each) => each.id));
  const [kept, keptByOther] = [
    ownIds.filter((id) => otherIds.includes(id)),
    otherIds.filter((id) => ownIds.includes(id)),
  ];
  const draw = ({ id, text }) => {
    const moved = kept.indexOf(id) !== keptByOther.indexOf(id);
    const name = [
      el(other && (moved || !kept.includes(id)) ? MARK_TAGS[side] : "span", id),
      moved && side === CURRENT && el("span.dim", ` (was number ${otherIds.indexOf(id) + 1})`),
    ];
    return el("li", text ? disclosure([name, " ", el("span.dim", excerpt(text))], () => prose(text)) : name);
  };
  const list = retrieved.length ? paged(retrieved, draw, 10, el("ol.documents")) : el("p.dim", "Nothing");
  return [el("h5", "Retrieved"), list];
}

/** The answer that was graded, without the conversation that led to it. `other` is the sample beside it. */
function finalAnswer(sample, { other, ...options } = {}) {
  if (sample.error) return el("div.error.toned", prose(sample.error, { room: options.room }));
  return [
    prose(sample.output, options),
    sample.cut_off && el("p.error.toned", `The answer was ${sample.cut_off}.`),
    sample.retrieved && documents(sample.retrieved, other?.error ? null : other, options.side),
  ];
}

function wholeAnswer(sample) {
  if (sample.error || !sample.conversation) return finalAnswer(sample);
  const lastSaid = sample.conversation.findLast((step) => step.kind === "assistant" && step.texts[""]);
  return [
    timeline(sample.conversation),
    sample.output && sample.output !== lastSaid?.texts[""] && [el("h5", "Output"), prose(sample.output)],
    sample.cut_off && el("p.error.toned", `The answer was ${sample.cut_off}.`),
    sample.retrieved && documents(sample.retrieved),
  ];
}

/** The names of a sample's tool calls, on one line. */
function callNames(sample) {
  const names = (sample.conversation ?? []).filter((step) => step.kind === "tool").map((step) => step.name);
  return (
    names.length > 0 && [el("h5", count(names.length, "tool call")), code(names.join(", "), { room: ROOM.glance })]
  );
}

function vote({ judge, status, reason, about }) {
  const subject = about && el("span.dim", ` on ${about}`);
  return el("li", badge(status), el("div", el("strong", judge), subject, prose(reason)));
}

function grade({ name, status, score, reason, votes, strict }) {
  const remark = joined(score != null && score !== 0 && score !== 1 && `score ${score.toFixed(3)}`, strict && "strict");
  const saidByLoneJuror = votes?.length === 1 && votes[0].reason === reason;
  const details = [reason && !saidByLoneJuror && prose(reason), votes && el("ul.grades.votes", votes.map(vote))];
  return el("li", badge(status), el("div", el("strong", name), " ", el("span.dim", remark), details));
}

function sampleFacts(sample) {
  return joined(
    sample.confirming && "drawn to confirm",
    sample.latency != null && seconds(sample.latency),
    sample.cost && dollars(sample.cost),
    sample.tokens_out != null && `${number(sample.tokens_in ?? 0)} tokens in, ${number(sample.tokens_out)} out`,
    sample.replayed && "replayed from the cache",
  );
}

function sampleCard(sample, title, open) {
  const graded = !sample.error && sample.checks;
  const body = () => [
    sample.reasoning && disclosure(el("span.dim", "Reasoning (not graded)"), () => prose(sample.reasoning)),
    el(
      "div.columns",
      column(sample.conversation ? "Conversation" : "Answer", wholeAnswer(sample)),
      graded && column("Checks", el("ul.grades", sample.checks.map(grade))),
    ),
    sample.steps && el("div.column.inner", el("h4", "Steps inside the application"), timeline(sample.steps, ROOM.card)),
  ];
  const summary = [badge(sample.status), " ", el("h3", title), " ", el("span.dim", sampleFacts(sample))];
  return el("article.card.sample", disclosure(summary, body, open));
}
