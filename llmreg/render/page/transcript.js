// One sample: its answer, conversation, tool calls, documents and grades.

function toolCall(call, changed, side) {
  const trouble = call.fault ? `injected fault: ${call.fault}` : call.problem;
  return el(
    trouble ? "li.error" : "li",
    el(`${changed ? MARK_TAGS[side] : "span"}.tool`, call.name),
    code(call.args),
    trouble && el("div.toned", prose(trouble)),
    call.result != null && el("div.result", code(call.result)),
  );
}

/** With a row, what differs from the other side is marked. */
function chat(sample, row, side) {
  const changedSteps = (row?.step_marks?.[side] ?? []).flatMap((size, index) => Array(size).fill(index % 2 === 1));
  const lastSaid = sample.messages.findLast((message) => message.role === "assistant" && message.content);
  const gradedApart = sample.output && sample.output !== lastSaid?.content;
  const parts = [];
  let [turn, step, timeline] = [0, 0, null];
  for (const message of sample.messages) {
    const { role, content, tool_calls: calls = [] } = message;
    if (content || !calls.length) {
      // Turns pair by position, but the two answers pair with each other however many turns led to them.
      const turnMarks = content && row?.turn_marks?.[turn++];
      const text = prose(content, message === lastSaid && content === sample.output ? row?.marks : turnMarks, side);
      parts.push(el(role === "user" ? "div.bubble.user" : "div.bubble", el("div.role", role), text));
      timeline = null;
    }
    for (const call of calls) {
      if (!timeline) parts.push((timeline = el("ol.timeline")));
      const item = toolCall(call, changedSteps[step++], side);
      fill(timeline, withAttributes(item, { "data-step": step }));
    }
  }
  return [el("div.chat", parts), gradedApart && [el("h5", "Output"), prose(sample.output, row?.marks, side)]];
}

function documents(retrieved, other, side) {
  const shared = other && new Set((other.retrieved ?? []).map((each) => each.id));
  const draw = ({ id, text }) => {
    const name = el(shared && !shared.has(id) ? MARK_TAGS[side] : "span", id);
    if (!text) return el("li", name);
    return el("li", el("details", el("summary", name, " ", el("span.dim", excerpt(text))), prose(text)));
  };
  const list = retrieved.length ? paged(retrieved, draw, 10, el("ol.documents")) : el("p.dim", "Nothing");
  return [el("h5", "Retrieved"), list];
}

/** `row`, `side` and `other` are given where the sample stands beside another. */
function answer(sample, row, side, other) {
  if (sample.error) return el("div.error.toned", prose(sample.error));
  return [
    sample.reasoning && el("details", el("summary.dim", "Reasoning (not graded)"), prose(sample.reasoning)),
    sample.messages?.length ? chat(sample, row, side) : prose(sample.output, row?.marks, side),
    sample.truncated && el("p.error.toned", "Cut off at the token limit."),
    sample.stop === "filtered" && el("p.error.toned", "Cut off by the provider's filter."),
    sample.retrieved && documents(sample.retrieved, other?.error ? null : other, side),
  ];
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
    sample.replayed_from && "replayed",
  );
}

function sampleCard(sample, title) {
  const graded = !sample.error && sample.checks.length > 0;
  return el(
    "article.card.sample",
    el("div.bar", badge(sample.status), el("h3", title), el("span.dim", sampleFacts(sample))),
    el(
      "div.columns",
      column("Answer", answer(sample)),
      graded && column("Checks", el("ul.grades", sample.checks.map(grade))),
    ),
  );
}
