// Labelling answers by hand. Nothing here may show a grade, a status or a target's name, since those would sway people.

const LABEL_FILE = "llmreg-labels.jsonl";
const USUAL_SUITE_FILES = ["test_suite.yaml", "evals/test_suite.yaml"];
const LABELLER = "llmreg labeller";

const questionResult = (question) => data.cases[question.case].result;

/** A label is kept under its exact answer and criterion, so a later report finds it only if both are unchanged. */
function labelKey(question) {
  const { suite, case: id } = questionResult(question);
  const about = [data.run.config, suite, id, question.check, question.output_id, question.criterion];
  return (question.key ??= `llmreg label ${JSON.stringify(about)}`);
}

const labelOf = (question) => recall(labelKey(question)) ?? { label: "", comment: "" };

function labelRows() {
  const by = recall(LABELLER)?.trim() || undefined;
  return data.questions.flatMap((question) => {
    const { label, comment } = labelOf(question);
    const { suite, case: id } = questionResult(question);
    const { check, output_id } = question;
    return label || comment ? [{ suite, case: id, check, output_id, label, comment: comment || undefined, by }] : [];
  });
}

function saveLabels() {
  const lines = labelRows().map((row) => `${JSON.stringify(row)}\n`);
  const address = URL.createObjectURL(new Blob(lines, { type: "application/x-ndjson" }));
  withAttributes(el("a"), { href: address, download: LABEL_FILE }).click();
}

function questionCard(question, number, onchange) {
  const result = questionResult(question);
  const sample = data.cases[question.case].samples[question.sample];
  const change = (update) => {
    remember(labelKey(question), { ...labelOf(question), ...update });
    showChoice();
    onchange();
  };
  const choices = Object.entries({ pass: "Pass", fail: "Fail" }).map(([label, title]) => {
    const choose = () => change({ label: labelOf(question).label === label ? "" : label });
    return withAttributes(button(title, choose), { class: `choice ${label}`, value: label });
  });
  function showChoice() {
    for (const choice of choices) choice.setAttribute("aria-pressed", labelOf(question).label === choice.value);
  }
  const comment = withAttributes(el("textarea"), {
    rows: 1,
    placeholder: "Comment (optional)",
    "aria-label": "Comment",
  });
  comment.value = labelOf(question).comment;
  comment.oninput = () => change({ comment: comment.value });
  showChoice();
  return el(
    "article.card.question",
    el("div.bar", el("h3", `Answer ${number}`), el("span.dim", excerpt(`${result.suite}/${result.case}`))),
    facts([
      ["Input", !sample.conversation && result.input && prose(result.input)],
      ["Attached", !sample.conversation?.some((step) => step.files) && filesOf(result)],
      ...variablesOf(result),
      ["Expected", result.expected && prose(result.expected)],
      ["Note", result.note && prose(result.note)],
    ]),
    el("div.column", wholeAnswer(sample)),
    el("div.criterion", prose(question.criterion)),
    el("div.bar", choices, comment),
  );
}

function labelView() {
  const progress = withAttributes(el("span.grow"), { id: "progress", role: "status" });
  const save = button("Save labels", saveLabels);
  const showProgress = () => {
    const rows = labelRows();
    const labelled = rows.filter((row) => row.label).length;
    const undecided = rows.length - labelled;
    save.disabled = !labelled;
    refill(
      progress,
      `${number(labelled)} of ${count(data.questions.length, "answer")} labelled. `,
      undecided && el("span.error.toned", `Choose Pass or Fail beside ${count(undecided, "comment")}. `),
      !storage.works && el("span.error.toned", "This browser keeps nothing, so save before you close or reload."),
    );
  };
  const name = withAttributes(el("input"), { placeholder: "Your name (optional)", "aria-label": "Your name" });
  name.value = recall(LABELLER) ?? "";
  name.oninput = () => remember(LABELLER, name.value);
  // Whoever comes back finds the first answer that still needs a label among those that are drawn.
  const firstOpen = data.questions.findIndex((question) => !labelOf(question).label);
  const cards = paged(data.questions, (each, index) => questionCard(each, index + 1, showProgress), firstOpen + 20);
  showProgress();
  return [
    el("h2", "Label the answers"),
    el(
      "p.dim",
      "Choose Pass or Fail for as many answers as you like. This browser keeps your choices. When you are done, ",
      `save them and send the file to whoever runs the tests, who takes it in with: llmreg review --import ${LABEL_FILE}`,
      data.run.traces && " monitor.json",
      data.run.config && !USUAL_SUITE_FILES.includes(data.run.config) && ` --config ${data.run.config}`,
    ),
    el("div.filters.labelling", progress, name, save),
    cards,
  ];
}
