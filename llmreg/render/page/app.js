// Which view is shown, and the keys. The address's fragment holds all the state, so every view has a link.

const VIEWS = [
  { name: "cases", title: data.monitor ? "Traces" : "Cases" },
  { name: "rates", title: "Rates", draw: ratesView },
  data.scorecards.length && { name: "scorecard", title: "Scorecard", draw: scorecardView },
  data.history.length && { name: "history", title: "History", draw: historyView },
  { name: "run", title: "Run", draw: runView },
  data.questions.length && { name: "label", title: "Label", draw: labelView, blind: true },
].filter(Boolean);

// The list is kept while another view is shown, so that going back finds it as it was left.
const list = { filters: new URLSearchParams(), element: null, scroll: 0 };
let openCase = null;

const TITLE = document.title;

const viewHash = (view) => (view.draw ? `#view=${view.name}` : `#${list.filters}`);
const go = (hash) => (location.hash = hash);

function drawTabs(current) {
  const tab = (view) => withAttributes(link(viewHash(view), view.title), { "aria-current": view === current });
  refill(byId("tabs"), VIEWS.map(tab));
}

const cardOf = (item) => [...(list.element?.querySelectorAll(".case") ?? [])].find((card) => card.item === item);

function useFilters(filters) {
  if (`${filters}` !== `${list.filters}`) Object.assign(list, { filters, element: null, scroll: 0 });
}

/** `justRead` is the case that the reader comes back from, if any. */
function showList(filters, justRead) {
  useFilters(filters);
  if (!list.element || (justRead && !cardOf(justRead))) {
    const onfilter = () => {
      history.replaceState(null, "", viewHash(VIEWS[0]));
      drawTabs(VIEWS[0]);
    };
    list.element = listView(list.filters, onfilter, justRead);
  }
  refill(byId("view"), list.element);
  scrollTo(0, list.scroll);
  focusCard(cardOf(justRead));
}

function focusCard(card) {
  card?.querySelector(".case-link").focus({ preventScroll: true });
  card?.scrollIntoView({ block: card.offsetHeight > innerHeight / 2 ? "start" : "nearest" });
}

/** The cases in the order of the list and within its filters. */
const listedCases = () => filteredRows(list.filters).map((row) => row.item);

function neighbour(step, order = listedCases()) {
  return order[order.indexOf(openCase) + step]?.result;
}

function placeInList() {
  const rows = filteredRows(list.filters);
  const own = rows.find((row) => row.item === openCase);
  const members = rows.filter((row) => row.group === own?.group);
  return own && `${GROUPS[own.group].title}: ${number(members.indexOf(own) + 1)} of ${number(members.length)}`;
}

function showCase(address) {
  // The address keeps the list's filters, so that they outlast a reload.
  if (address.has("list")) useFilters(new URLSearchParams(address.get("list")));
  else if (list.filters.size)
    history.replaceState(null, "", `#${address}&${new URLSearchParams({ list: list.filters })}`);
  const fits = (result, name) => !address.has(name) || result[name] === address.get(name);
  openCase = data.cases.find(({ result }) => ["case", "suite", "target"].every((name) => fits(result, name)));
  const order = listedCases();
  const [previous, next] = [neighbour(-1, order), neighbour(1, order)];
  const steps = [
    withAttributes(el("span.dim", placeInList()), { id: "place" }),
    previous && link(caseHash(previous), "Previous"),
    next && link(caseHash(next), "Next"),
  ];
  const page = el("div", openCase ? casePage(openCase) : el("p.empty", "This report has no such case."));
  const pattern = searchPattern(list.filters);
  if (pattern) highlight(page, pattern);
  refill(
    byId("view"),
    el("div.bar.steps", link(viewHash(VIEWS[0]), "← Back to the list"), el("span.grow"), steps),
    page,
  );
  scrollTo(0, 0);
  page.querySelector("h2[tabindex]")?.focus({ preventScroll: true });
  if (address.get("show") === "targets") byId("targets")?.scrollIntoView();
}

function route() {
  const address = new URLSearchParams(location.hash.slice(1));
  const view = VIEWS.find(({ name }) => name === address.get("view")) ?? VIEWS[0];
  const justRead = openCase;
  if (list.element?.isConnected) list.scroll = scrollY;
  openCase = null;
  document.body.classList.toggle("blind", Boolean(view.blind));
  document.body.classList.toggle("listing", !view.draw && !address.has("case"));
  document.title = view.blind ? "llmreg: labelling" : TITLE;
  if (view.draw) {
    refill(byId("view"), view.draw());
    scrollTo(0, 0);
  } else if (address.has("case")) showCase(address);
  else showList(address, justRead);
  drawTabs(view);
}

function stepThroughList(step) {
  const current = document.activeElement.closest(".case");
  // Stepping past the last case that is drawn brings in more, and focuses the first of them.
  const more = step > 0 && current && !current.nextElementSibling && current.parentElement.nextElementSibling;
  if (more) more.click();
  const cards = [...document.querySelectorAll(".case")];
  focusCard(cards[current ? cards.indexOf(current) + step : 0]);
}

function stepThroughCases(step) {
  if (!openCase) return stepThroughList(step);
  const result = neighbour(step);
  if (result) go(caseHash(result));
}

function focusSearch() {
  if (!list.element?.isConnected) {
    history.pushState(null, "", viewHash(VIEWS[0]));
    route();
  }
  byId("filter-text").focus();
}

const THEME = "llmreg theme";

function toggleTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
  remember(THEME, dataset.theme);
}

const KEYS = {
  j: () => stepThroughCases(1),
  k: () => stepThroughCases(-1),
  t: toggleTheme,
  "/": focusSearch,
  "?": () => byId("keys").showModal(),
  Escape: () => !document.body.matches(".listing, .blind") && go(viewHash(VIEWS[0])),
  ...Object.fromEntries(VIEWS.map((view, index) => [index + 1, () => go(viewHash(view))])),
};

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || byId("keys").open) return;
  if (event.target.matches("input, select, textarea")) {
    if (event.key !== "Escape" && !(event.key === "Enter" && event.target.id === "filter-text")) return;
    event.target.blur();
    if (event.key === "Enter") stepThroughList(1);
  } else if (Object.hasOwn(KEYS, event.key)) KEYS[event.key]();
  else return;
  event.preventDefault();
}

/** A browser would break a line after a flag's hyphens. */
const keepFlagsWhole = (text) =>
  text.split(/(--[\w-]{1,20})/).map((piece, index) => (index % 2 ? el("span.flag", piece) : piece));

function start() {
  const { started, commit, uncommitted, config, traces } = data.run;
  const remarks = [...data.findings, ...data.notes];
  const remark = (text, index) => el(index < data.findings.length ? "li" : "li.dim", keepFlagsWhole(text));
  const advice = byId("headline").lastChild;
  if (advice instanceof Text) advice.replaceWith(el("span", keepFlagsWhole(advice.data)));
  fill(
    byId("origin"),
    joined(traces, config, commit && commit.slice(0, 8) + (uncommitted ? " + edits" : ""), started && moment(started)),
  );
  fill(byId("findings"), remarks.length > 0 && paged(remarks, remark, 6, el("ul")));
  if (recall(THEME)) document.documentElement.dataset.theme = recall(THEME);
  byId("theme").onclick = toggleTheme;
  byId("show-keys").onclick = KEYS["?"];
  byId("hide-keys").onclick = () => byId("keys").close();
  history.scrollRestoration = "manual";
  addEventListener("hashchange", route);
  addEventListener("keydown", onKey);
  route();
}

start();
