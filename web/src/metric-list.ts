// The searchable list of everything that can be plotted, and of the favourites.

import { type Choice, field, fill, h, type Icon, icon, select } from "./dom";
import { favouriteEntry } from "./favourites";
import { NATURAL_ORDER } from "./format";
import { type Store, type Tab, Watch } from "./store";
import type { Contents, SeriesInfo, Subplot } from "./types";

interface Entry {
  name: string;
  meaning: string;
  picture: Icon;
  subplot: Subplot;
}

const PICTURES: Record<SeriesInfo["layout"], Icon> = {
  scalar: "line",
  units: "heatmap",
  stacked: "stacked",
  points: "scatter",
};

const DERIVATIVES: Choice[] = [
  ["", "As suits each metric"],
  ["0", "As recorded"],
  ["1", "dy/dx"],
];

/** Runs with thousands of series stay quick: the search narrows them down. */
const MAX_LISTED = 400;

function groups(contents: Contents): [heading: string, entries: Entry[]][] {
  const featured = ({ name }: SeriesInfo) => Number(contents.overview.subplots.some(({ metric }) => metric === name));
  const ordered = [...contents.series].sort(
    (a, b) => featured(b) - featured(a) || NATURAL_ORDER.compare(a.name, b.name),
  );
  const series = ordered.map(({ name, meaning, layout }): Entry => ({
    name,
    meaning,
    picture: PICTURES[layout],
    subplot: { metric: name },
  }));
  if (contents.has_spans) {
    const meaning = "kernels, copies, ranges and marks";
    series.unshift({ name: "Timeline", meaning, picture: "spans", subplot: { type: "spans" } });
  }
  const rankings = Object.entries(contents.rankings).map(([by, metrics]): [string, Entry[]] => [
    `By ${by}`,
    metrics.map(({ name, meaning }) => ({
      name,
      meaning,
      picture: "ranking",
      subplot: { type: "ranking", metric: name, by },
    })),
  ]);
  return [["Series", series], ...rankings];
}

export class MetricList {
  readonly search = h("input", { type: "search", placeholder: "Search metrics  /", ariaLabel: "Search metrics" });
  private readonly list = h("div", { className: "entries" });
  private readonly derivative = select("Values of new plots", DERIVATIVES, "", () => {});
  readonly element = h("aside", { className: "metrics" }, this.search, field("New plots", this.derivative), this.list);
  private readonly watch = new Watch();
  private readonly runWatch = new Watch();

  constructor(
    private readonly store: Store,
    private readonly add: (subplot: Subplot) => void,
    private readonly openTab: (tab: Tab) => void,
  ) {
    this.search.oninput = () => this.render();
    this.element.onkeydown = (event) => this.onKey(event);
  }

  render(): void {
    const { store } = this;
    const contents = store.contents();
    const query = this.search.value.trim().toLowerCase();
    // The first test keeps zooming quick, and the second keeps the list still while a run grows.
    if (!contents || !this.runWatch.differs(store.state.run, store.dataVersion, store.session.favourites, query))
      return;
    const listed = groups(contents);
    if (!this.watch.differs(listed, store.session.favourites, query)) return;

    const words = query.split(/\s+/);
    const matches = (text: string) => words.every((word) => text.toLowerCase().includes(word));
    const rank = ({ name }: Entry) => (name.toLowerCase() === query ? 0 : matches(name) ? 1 : 2);
    const favourites = store.session.favourites
      .filter(({ title, description }) => matches(`${title} ${description}`))
      .map((favourite) => favouriteEntry(store, favourite, this.openTab));
    const metrics = listed.map(([heading, entries]): [string, HTMLElement[]] => [
      heading,
      entries
        .filter(({ name, meaning }) => matches(`${name} ${meaning} ${heading}`))
        .sort((a, b) => rank(a) - rank(b))
        .slice(0, MAX_LISTED)
        .map((entry) => this.entry(entry)),
    ]);
    // Enter takes the first entry, and someone who types a metric's name means the metric.
    metrics.splice(query ? metrics.length : 0, 0, ["Favourites", favourites]);
    const sections = metrics
      .filter(([, items]) => items.length > 0)
      .map(([heading, items]) => h("section", { ariaLabel: heading }, h("h3", {}, heading), h("ul", {}, ...items)));
    fill(this.list, ...sections, sections.length === 0 && h("p", { className: "hint" }, "Nothing matches."));
  }

  private entry({ name, meaning, picture, subplot }: Entry): HTMLElement {
    const onclick = () => {
      const chosen = this.derivative.value;
      this.add({
        ...subplot,
        run: this.store.state.run,
        derivative: chosen && !subplot.type ? Number(chosen) : undefined,
      });
    };
    const parts = [icon(picture), h("b", {}, name), h("small", {}, meaning)];
    return h("li", {}, h("button", { className: "entry", title: `${name}: ${meaning}`, onclick }, ...parts));
  }

  private onKey(event: KeyboardEvent): void {
    const stops = [this.search, ...this.list.querySelectorAll<HTMLElement>(".entry")];
    const at = stops.indexOf(event.target as HTMLElement);
    if (at < 0) return;
    if (event.key === "ArrowDown") stops[at + 1]?.focus();
    else if (event.key === "ArrowUp") stops[at - 1]?.focus();
    else if (event.key === "Enter" && at === 0) stops[1]?.click();
    else if (event.key === "Escape") stops[at]?.blur();
    else return;
    if (event.key !== "Escape") event.preventDefault();
  }
}
