// Which view is shown, and the keys. The address's fragment holds all the state, so every view has a link.

const VIEWS = [
  { name: "cases", title: "Cases" },
  { name: "rates", title: "Rates", draw: ratesView },
  data.scorecards.length && { name: "scorecard", title: "Scorecard", draw: scorecardView },
  data.history.length && { name: "history", title: "History", draw: historyView },
  { name: "run", title: "Run", draw: runView },
  data.questions.length && { name: "label", title: "Label", draw: labelView, blind: true },
].filter(Boolean);

// The list is kept while another view is shown, so that going back finds it as it was left.
const list = { filters: new URLSearchParams(), element: null, scroll: 0, focused: null };
let openCase = null; // its number in data.cases

const TITLE = document.title;

const viewHash = (view) => (view.draw ? `#view=${view.name}` : `#${list.filters}`);
const go = (hash) => (location.hash = hash);

function drawTabs(current) {
  const tab = (view) => withAttributes(link(viewHash(view), view.title), { "aria-current": view === current });
  refill(byId("tabs"), VIEWS.map(tab));
}

function showList(filters) {
  const unchanged = list.element && `${filters}` === `${list.filters}`;
  if (!unchanged) {
    const element = listView(filters, () => {
      history.replaceState(null, "", `#${filters}`);
      drawTabs(VIEWS[0]);
    });
    Object.assign(list, { filters, element, scroll: 0, focused: null });
  }
  refill(byId("view"), list.element);
  scrollTo(0, list.scroll);
  list.focused?.focus({ preventScroll: true });
}

/** The case after or before the open one, in the order of the list and within its filters. */
function neighbour(step) {
  const order = [...new Set(filteredRows(list.filters).map((row) => row.case))];
  return data.cases[order[order.indexOf(openCase) + step]]?.result;
}

function showCase(address) {
  const fits = (result, name) => !address.has(name) || result[name] === address.get(name);
  openCase = data.cases.findIndex(({ result }) => ["case", "suite", "target"].every((name) => fits(result, name)));
  const rows = allRows.filter((row) => row.case === openCase);
  const [previous, next] = [neighbour(-1), neighbour(1)];
  const steps = [previous && link(caseHash(previous), "Previous"), next && link(caseHash(next), "Next")];
  refill(
    byId("view"),
    el("div.bar.steps", link(viewHash(VIEWS[0]), "← All cases"), el("span.grow"), steps),
    rows.length ? casePage(rows) : el("p.empty", "This report has no such case."),
  );
  scrollTo(0, 0);
  byId("view").querySelector("h2[tabindex]")?.focus({ preventScroll: true });
}

function route() {
  const address = new URLSearchParams(location.hash.slice(1));
  const view = VIEWS.find(({ name }) => name === address.get("view")) ?? VIEWS[0];
  if (list.element?.isConnected) {
    list.scroll = scrollY;
    list.focused = document.activeElement.closest(".case-link");
  }
  openCase = null;
  document.body.classList.toggle("blind", Boolean(view.blind));
  document.title = view.blind ? "llmreg: labelling" : TITLE;
  if (view.draw) {
    refill(byId("view"), view.draw());
    scrollTo(0, 0);
  } else if (address.has("case")) showCase(address);
  else showList(address);
  byId("findings").hidden = !list.element?.isConnected;
  drawTabs(view);
}

function stepThroughList(step) {
  const current = document.activeElement.closest(".case");
  // Stepping past the last case that is drawn brings in more, and focuses the first of them.
  const more = step > 0 && current && !current.nextElementSibling && current.parentElement.nextElementSibling;
  if (more) more.click();
  const cards = [...document.querySelectorAll(".case")];
  const card = cards[current ? cards.indexOf(current) + step : 0];
  card?.querySelector(".case-link").focus({ preventScroll: true });
  card?.scrollIntoView({ block: card.offsetHeight > innerHeight / 2 ? "start" : "nearest" });
}

function stepThroughCases(step) {
  if (openCase === null) return stepThroughList(step);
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
  Escape: () => openCase !== null && go(viewHash(VIEWS[0])),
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

function start() {
  const { started, commit, uncommitted, config } = data.run;
  const remarks = [...data.findings, ...data.notes];
  const remark = (text, index) => el(index < data.findings.length ? "li" : "li.dim", text);
  fill(byId("origin"), joined(config, commit && commit.slice(0, 7) + (uncommitted ? " + edits" : ""), started && moment(started)));
  fill(byId("findings"), remarks.length > 0 && paged(remarks, remark, 4, el("ul")));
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
