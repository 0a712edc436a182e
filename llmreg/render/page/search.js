// Finding text in cases, and showing where it was found.

const CHARACTERS_AROUND_A_MATCH = 60;

function sampleTexts(sample) {
  // Shared texts are left out: a system prompt would match every case.
  const step = ({ name, texts }) => [name, Object.values(texts).filter((text) => typeof text === "string")];
  return [
    sample.output,
    sample.error,
    sample.checks?.map((check) => [check.reason, check.votes?.map((each) => each.reason)]),
    sample.conversation?.map(step),
    sample.steps?.map(step),
    sample.retrieved?.map((each) => [each.id, each.text]),
  ];
}

/** Built at the first search, not when the page opens. */
function searchText(item) {
  if (!item.searchText) {
    const { suite, case: id, target, tags, input, prompt, context, avoid, variables, expected, note } = item.result;
    const asked = [input, prompt, context, avoid, Object.values(variables ?? {}), expected, note];
    const answers = [...item.samples, ...(item.baseline ?? [])].map(sampleTexts);
    item.searchText = [...new Set([`${suite}/${id}`, target, tags, asked, answers].flat(Infinity))].join("\n");
  }
  return item.searchText;
}

function searchPattern(filters) {
  const text = filters.get("text")?.trim();
  return text && new RegExp(`(${text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
}

/** Marks the matches in what is drawn, and says whether there were any. */
function highlight(element, pattern) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) if (pattern.test(walker.currentNode.data)) nodes.push(walker.currentNode);
  for (const node of nodes) {
    node.replaceWith(...node.data.split(pattern).map((piece, index) => (index % 2 ? el("mark", piece) : piece)));
  }
  return nodes.length > 0;
}

/** A case as it is listed, with a quotation where the match is in a part that is not drawn. */
function withMatches(element, item, pattern) {
  if (!pattern || highlight(element, pattern)) return element;
  const text = searchText(item);
  const match = pattern.exec(text);
  const start = safeCut(text, Math.max(0, match.index - CHARACTERS_AROUND_A_MATCH));
  const end = safeCut(text, match.index + match[0].length + CHARACTERS_AROUND_A_MATCH);
  const quotation = el("p.dim.found", `…${text.slice(start, end)}…`);
  highlight(quotation, pattern);
  return fill(element, quotation);
}
