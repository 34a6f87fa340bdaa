// Two runs side by side: what `memlens diff` prints, as tables that sort.

import { call, coalesced } from "./api";
import { button, type Choice, fill, h, select, showError } from "./dom";
import { applied } from "./favourites";
import { type CompareChoice, type Store, type View, Watch } from "./store";
import { SortableTable } from "./table";
import type { Comparison, Table, Value } from "./types";

const column = (name: string, meaning: string, more = {}) => ({
  name,
  meaning,
  unit: "",
  label: false,
  headline: true,
  ...more,
});

const COLUMNS: Table["columns"] = [
  column("A", "The value in run A"),
  column("B", "The value in run B"),
  column("change", "B less A", { signed: true }),
  column("percent", "The change as a share of A", { signed: true, unit: "%" }),
];

function tableRow(name: string, unit: string, a: Value = null, b: Value = null): Table["rows"][number] {
  const known = typeof a === "number" && typeof b === "number";
  const change = known ? b - a : null;
  const percent = change === 0 ? 0 : known && a !== 0 ? (100 * (b - a)) / Math.abs(a) : null;
  return { name, unit, values: [a, b, change, percent], incomplete: false };
}

function totalsTable({ metrics, rows: [totals] }: Comparison): Table {
  const rows = metrics.map(({ name, unit }, at) => tableRow(name, unit, totals?.a[at], totals?.b[at]));
  return { by: "metric", columns: COLUMNS, rows, omitted: 0 };
}

function itemsTable({ metrics, rows, omitted }: Comparison, by: string, metric: string): Table {
  const at = metrics.findIndex(({ name }) => name === metric);
  const size = ({ values }: Table["rows"][number]) => Math.abs(Number(values[2]));
  const items = rows.map(({ name, a, b, only_in }) =>
    tableRow(only_in ? `${name} (only in ${only_in})` : name, metrics[at]?.unit ?? "", a[at], b[at]),
  );
  return { by, columns: COLUMNS, rows: items.sort((one, other) => size(other) - size(one)), omitted };
}

export class CompareView implements View {
  readonly element = h("div", { className: "page" });
  private readonly watch = new Watch();

  constructor(private readonly store: Store) {}

  render(): void {
    if (this.watch.differs(this.choice(), this.store.dataVersion)) this.load();
  }

  /** What the user chose, as far as the loaded runs allow it. */
  private choice() {
    const { runs, state } = this.store;
    const ids = runs.map((run) => run.id);
    const a = ids.find((id) => id === state.compare.a) ?? ids[0];
    const b = ids.find((id) => id === state.compare.b) ?? ids.find((id) => id !== a);
    const rankings = { ...this.store.contents(b)?.rankings, ...this.store.contents(a)?.rankings };
    const kinds = Object.keys(rankings).filter((kind) => rankings[kind]?.length);
    const by = kinds.find((kind) => kind === state.compare.by) ?? kinds[0];
    return { a, b, kinds, by, metrics: [state.compare.metric, rankings[by ?? ""]?.[0]?.name] };
  }

  private choose(change: CompareChoice): void {
    this.store.update({ compare: { ...this.store.state.compare, ...change } });
  }

  private plotBoth(a: number, b: number): void {
    const { store } = this;
    const overview = applied(store, store.contents(a)?.overview ?? { subplots: [] });
    const subplots = overview.subplots.flatMap((subplot) => [a, b].map((run) => ({ ...subplot, run })));
    store.update({ view: "time", tab: store.state.tabs.push({ name: "A and B", figure: { subplots } }) - 1 });
  }

  private async items(a: number, b: number, by: string): Promise<HTMLElement> {
    const comparison = await call("compare", { a, b, by });
    const { kinds, metrics: preferred } = this.choice();
    const names = comparison.metrics.map(({ name }) => name);
    const metric = preferred.find((name) => name !== undefined && names.includes(name)) ?? names[0] ?? "";
    const named = (list: string[]) => list.map((name): Choice => [name, name]);
    const table = new SortableTable(itemsTable(comparison, by, metric)).element;
    const controls = [
      select("Metric", named(names), metric, (metric) => this.choose({ metric })),
      "by",
      select("Compare by", named(kinds), by, (by) => this.choose({ by })),
    ];
    table.querySelector("h2")?.replaceWith(h("h2", { className: "controls" }, ...controls));
    return table;
  }

  private readonly load = coalesced(async () => {
    const { a, b, by } = this.choice();
    if (a === undefined || b === undefined) {
      fill(this.element, h("p", { className: "placeholder" }, "Add a second run under Files to compare the two."));
      return;
    }
    const runs = this.store.runs.map(({ id, name }): Choice => [String(id), name]);
    const totals = await call("compare", { a, b, by: "run" });
    const header = h(
      "header",
      {},
      h("b", {}, "A"),
      select("Run A", runs, String(a), (id) => this.choose({ a: Number(id) })),
      h("b", {}, "B"),
      select("Run B", runs, String(b), (id) => this.choose({ b: Number(id) })),
      button("Plot both", () => this.plotBoth(a, b), "line"),
    );
    const caveat =
      !totals.complete && h("p", { className: "notice" }, "One of these runs is incomplete: see its summary.");
    const items = by !== undefined && (await this.items(a, b, by));
    fill(
      this.element,
      h("article", { className: "summary" }, header, caveat, items, new SortableTable(totalsTable(totals)).element),
    );
  }, showError);
}
