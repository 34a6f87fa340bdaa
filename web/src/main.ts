// The viewer's frame: the header, the choice of view, the keys, and keeping up with the server.

import { call } from "./api";
import { CompareView } from "./compare-view";
import { attempt, button, type Choice, fill, h, iconButton, select, showError } from "./dom";
import { FilesDialog, runStatus } from "./files";
import { showHelp } from "./help";
import { SourceView } from "./source-view";
import { Store, type View, type ViewName, Watch } from "./store";
import { SummaryView } from "./summary-view";
import { TimeView } from "./time-view";
import type { RunEntry } from "./types";

const IMPORT_POLL_MS = 100;
const FOLLOW_POLL_MS = 1000;

const store = new Store();
const files = new FilesDialog(store);
const views: { name: ViewName; label: string; view: View }[] = [
  { name: "summary", label: "Summary", view: new SummaryView(store) },
  { name: "time", label: "Time lapse", view: new TimeView(store) },
  { name: "source", label: "Source", view: new SourceView(store) },
  { name: "compare", label: "Compare", view: new CompareView(store) },
];

const navigation = h("nav");
const runPicker = h("div", { className: "runs" });
const follow = h("input", { type: "checkbox", onchange: () => schedulePoll() });
const waiting = h("div", { className: "placeholder" });
const headerWatch = new Watch();
let pollTimer = 0;

/** A run opens on its plots if it has any over time, and on its summary otherwise. */
function currentView() {
  const contents = store.contents();
  if (!contents) return undefined;
  const name = store.state.view ?? (contents.series.length > 0 || contents.has_spans ? "time" : "summary");
  return views.find((entry) => entry.name === name) ?? views[0];
}

function renderHeader(current: ViewName | undefined): void {
  const { session, runs, state } = store;
  const incomplete = store.contents()?.complete === false;
  if (!headerWatch.differs(current, session.runs, runs.length, state.run, incomplete)) return;
  const links = views.map(({ name, label }) => {
    const link = button(label, () => store.update({ view: name }));
    link.ariaCurrent = name === current ? "page" : null;
    return link;
  });
  fill(navigation, ...links);
  const choices = runs.map(({ id, name }): Choice => [String(id), name]);
  const pick = (id: string) => store.update({ run: Number(id), source: {} });
  const showSummary = () => store.update({ view: "summary" });
  const unfinished = session.runs.filter((run) => run.status !== "ready");
  fill(
    runPicker,
    ...(current ? unfinished.filter((run) => run.version === 0 || run.status === "failed").map(runStatus) : []),
    incomplete &&
      h("button", { className: "caveat", title: "See what is missing", onclick: showSummary }, "Incomplete"),
    choices.length > 1 ? select("Run", choices, String(state.run), pick) : h("span", {}, choices[0]?.[1]),
  );
  const status = (run: RunEntry) => (run.status === "ready" ? h("progress", { ariaLabel: "Reading" }) : runStatus(run));
  const progress = session.runs.map((run) => h("p", {}, h("b", {}, run.name), status(run)));
  fill(waiting, ...progress, progress.length === 0 && button("Open a file", () => files.open(), "folder"));
}

function render(): void {
  const current = currentView();
  document.documentElement.dataset.theme = store.theme;
  document.title = [store.runs.find((run) => run.id === store.state.run)?.name, "memlens"].filter(Boolean).join(" · ");
  renderHeader(current?.name);
  waiting.hidden = Boolean(current);
  for (const { view } of views) view.element.hidden = view !== current?.view;
  current?.view.render();
  if (!pollTimer) schedulePoll();
}

async function poll(): Promise<void> {
  const idle = follow.checked ? store.session.runs.filter((run) => run.status !== "importing") : [];
  for (const run of idle) await call("refresh", { run: run.id });
  await store.setSession(await call("session", {}));
}

function schedulePoll(): void {
  const importing = store.session.runs.some((run) => run.status === "importing");
  clearTimeout(pollTimer);
  pollTimer = 0;
  if (!importing && !follow.checked) return;
  // A failure leaves the timer's number in place, which stops the polling until Follow is switched again.
  pollTimer = setTimeout(() => attempt(poll().then(schedulePoll)), importing ? IMPORT_POLL_MS : FOLLOW_POLL_MS);
}

function onKey(event: KeyboardEvent): void {
  const typing = (event.target as Element).closest("input:not([type=checkbox]), textarea, select, dialog");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  const numbered = views[Number(event.key) - 1];
  if (numbered) store.update({ view: numbered.name });
  else if (event.key === "o") files.open();
  else if (event.key === "t") store.toggleTheme();
  else if (event.key === "?") showHelp();
  else if (!currentView()?.view.onKey?.(event)) return;
  event.preventDefault();
}

async function start(): Promise<void> {
  const header = h(
    "header",
    { className: "top" },
    h("span", { className: "logo" }, "memlens"),
    navigation,
    h("span", { className: "spacer" }),
    runPicker,
    h("label", { className: "flag", title: "Keep reading files that are still growing" }, follow, "Follow"),
    button("Files", () => files.open(), "folder"),
    iconButton("theme", "Light or dark", () => store.toggleTheme(), "t"),
    iconButton("help", "Keys", showHelp, "?"),
  );
  document.body.append(header, h("main", {}, waiting, ...views.map(({ view }) => view.element)));
  addEventListener("keydown", onKey);
  store.subscribe(render);
  const session = await call("session", {});
  follow.checked = session.follow;
  if (session.warning) showError(session.warning);
  await store.setSession(session);
}

attempt(start());
