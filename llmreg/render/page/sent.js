// What a case sent to its target.

/** Each file is a name and a hash. An image is in the page only if the file still had that hash. */
function attachments(files) {
  const draw = ([name, hash]) => {
    const { image, remark = "its content is not on record" } = Object.hasOwn(data.files, hash) ? data.files[hash] : {};
    if (!image) return el("p.dim", `${name} is not shown: ${remark}.`);
    const picture = withAttributes(el("img"), { src: image, alt: name });
    picture.onclick = () => picture.classList.toggle("enlarged");
    return el("figure", picture, el("figcaption.dim", name));
  };
  return el("div.attachments", files.map(draw));
}

const filesOf = (result) => result.files && attachments(Object.entries(result.files));

/** The case's variables and context, as pairs for `facts`. */
function variablesOf(result, room = ROOM.card) {
  const pairs = [...Object.entries(result.variables ?? {}), ["Context", result.context], ["To avoid", result.avoid]];
  return pairs.map(([name, value]) => [name, value && prose(value, { room })]);
}

function whatWasSent(result) {
  const preamble = data.preambles[result.preamble] ?? [];
  if (!preamble.length && result.prompt == null) return null;
  const messages = [...preamble, { kind: "user", texts: { "": result.prompt ?? result.input ?? "" } }];
  return withAttributes(section("What was sent", el("div.card", timeline(messages, ROOM.card))), { id: "sent" });
}
