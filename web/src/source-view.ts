// The source view: source beside PTX or SASS, linked both ways, under a graph of the whole file.

import { call, coalesced } from "./api";
import { CodePane } from "./code-pane";
import { button, type Choice, fill, h, iconButton, select, showError } from "./dom";
import { exportMenu } from "./export-menu";
import { FigureView, place } from "./figure-view";
import { baseName, formatRange } from "./format";
import { Gestures, xFraction } from "./gestures";
import { assembly, cuda } from "./languages";
import { type SourceChoice, type Store, type View, Watch } from "./store";
import type { Combine, Contents, Figure, Listing, Metric, SourcePage, Subplot } from "./types";
import { fractionOf, valueAt } from "./zoom";

const GRAPH_HEIGHT = 150;
/** A click this close to a bar, in pixels, means the bar: in a long file a line is narrower than the pointer. */
const CLICK_REACH = 6;
const COMBINES: Choice[] = [
  ["sum", "sum"],
  ["max", "max"],
  ["mean", "mean"],
];

function byValue(listing: Listing | undefined): number[] {
  return [...(listing?.values ?? [])].sort((a, b) => b[1] - a[1]).map(([line]) => line);
}

export class SourceView implements View {
  readonly element: HTMLElement;
  private readonly controls = h("div", { className: "controls" });
  private readonly empty = h("p", { className: "placeholder" }, "This run has no values for lines or instructions.");
  private readonly content: HTMLElement;
  private readonly graph: FigureView;
  private readonly cursor = h("div", { className: "outline selection", hidden: true });
  private readonly sourcePane = new CodePane("Source", cuda, (line) => this.pickSource(line, false));
  private readonly assemblyPane = new CodePane("Assembly", assembly, (line) => this.pickAssembly(line, false));
  private readonly watch = new Watch();
  private readonly controlsWatch = new Watch();
  private readonly fileWatch = new Watch();
  private figure: Figure = { subplots: [] };
  private page?: SourcePage;
  private picked: { source?: number; assembly?: number } = {};

  constructor(private readonly store: Store) {
    this.graph = new FigureView(store, () => GRAPH_HEIGHT);
    this.graph.sheet.append(this.cursor);
    this.graph.onDrawn = () => this.renderCursor();
    new Gestures(this.graph, {
      figure: () => this.figure,
      tool: () => "zoom",
      changed: () => this.graph.show(this.figure),
      clicked: ({ x }, panel) => {
        const reach = (CLICK_REACH * (panel.x.max - panel.x.min)) / panel.width;
        this.jumpNear(valueAt(panel.x, xFraction(panel, x)), reach);
      },
    });
    const toolbar = h(
      "div",
      { className: "toolbar" },
      this.controls,
      h("span", { className: "spacer" }),
      button("Highest line", () => this.jumpByRank(undefined), "ranking"),
      exportMenu(() => ({ name: this.graph.panels[0]?.title ?? "lines", figure: this.graph.drawn })),
    );
    const panes = h("div", { className: "panes" }, this.sourcePane.element, this.assemblyPane.element);
    this.content = h("div", { className: "stage" }, toolbar, this.graph.element, panes);
    this.element = h("div", { className: "source-view" }, this.content, this.empty);
  }

  render(): void {
    const contents = this.store.contents();
    const subplot = contents && this.wanted(contents);
    this.content.hidden = !subplot;
    this.empty.hidden = Boolean(subplot);
    if (!subplot) return;
    if (this.watch.differs(subplot, this.store.dataVersion)) {
      const [before] = this.figure.subplots;
      const sameLines = before?.file === subplot.file && before?.by === subplot.by;
      this.figure = { subplots: [{ ...subplot, x: sameLines ? before?.x : undefined }] };
      this.load();
    } else if (this.store.state.source.line !== this.picked.source) {
      this.pickSource(this.store.state.source.line, true);
    }
    this.graph.show(this.figure);
    this.renderControls(contents);
  }

  onKey({ key }: KeyboardEvent): boolean {
    const steps: Record<string, number | undefined> = { m: undefined, j: 1, k: -1 };
    if (key in steps) this.jumpByRank(steps[key]);
    return key in steps;
  }

  /** With a range selected, the metrics that have time; otherwise all. */
  private metrics(contents: Contents): { metrics: Metric[]; filtered: boolean } {
    const { line_metrics: totals, timed_line_metrics: timed } = contents;
    const inRange = timed.filter(({ axis }) => axis === this.store.state.selection?.unit);
    if (inRange.length > 0) return { metrics: inRange, filtered: true };
    return {
      metrics: [...totals, ...timed.filter((one) => !totals.some(({ name }) => name === one.name))],
      filtered: false,
    };
  }

  private wanted(contents: Contents): Subplot | undefined {
    const { run, source, selection } = this.store.state;
    const { metrics, filtered } = this.metrics(contents);
    const known = (name: string | undefined) => metrics.find((metric) => metric.name === name)?.name;
    const metric = known(source.metric) ?? metrics[0]?.name;
    const file = contents.files.find((path) => path === source.file) ?? contents.files[0];
    if (metric === undefined || file === undefined) return undefined;
    const combine = metric === source.metric ? source.combine : undefined;
    const during = filtered && selection ? { min: selection.min, max: selection.max } : undefined;
    const { per_combine, graph: by } = source;
    return { type: "source", run, file, metric, combine, per: known(source.per), per_combine, during, by };
  }

  private readonly load = coalesced(async () => {
    const page = await call("source", { figure: this.figure });
    this.page = page;
    this.sourcePane.show(page.source, page.unit);
    this.assemblyPane.show(page.assembly, page.unit);
    const { line } = this.store.state.source;
    const isNewFile = this.fileWatch.differs(this.store.state.run, this.figure.subplots[0]?.file);
    if (line === undefined && isNewFile) this.jumpByRank(undefined);
    else if (isNewFile || line !== this.picked.source) this.pickSource(line, true);
    this.store.changed();
  }, showError);

  private choose(change: SourceChoice): void {
    this.store.update({ source: { ...this.store.state.source, ...change } });
  }

  private metricControls(metrics: Metric[], { metric, per }: Subplot): HTMLElement[] {
    const names = metrics.map(({ name }): Choice => [name, name]);
    const { combine = "sum", per_combine = "sum" } = this.page ?? {};
    const numerator = select("Metric", names, metric ?? "", (metric) => this.choose({ metric, combine: undefined }));
    numerator.title = metrics.find(({ name }) => name === metric)?.meaning ?? "";
    const controls = [
      select("Combine by", COMBINES, combine, (mode) => this.choose({ metric, combine: mode as Combine })),
      h("span", {}, "of"),
      numerator,
      h("span", {}, "÷"),
      select("Divide by", [["", "nothing"], ...names], per ?? "", (per) =>
        this.choose({ per, per_combine: undefined }),
      ),
    ];
    const pick = (mode: string) => this.choose({ per_combine: mode as Combine });
    if (per) controls.splice(-1, 0, select("Combine the divisor by", COMBINES, per_combine, pick), h("span", {}, "of"));
    return controls;
  }

  private renderControls(contents: Contents): void {
    const [subplot] = this.figure.subplots;
    const { selection } = this.store.state;
    const { metrics, filtered } = this.metrics(contents);
    const { combine, per_combine, source, assembly } = this.page ?? {};
    const both = Boolean(source && assembly);
    const shown = [{ ...subplot, x: null, y: null }, metrics, contents.files, combine, per_combine, both];
    if (!subplot || !this.controlsWatch.differs(shown)) return;

    const files = contents.files.map((path): Choice => [path, baseName(path)]);
    const graphs: Choice[] = [
      ["", "Graph the source"],
      ["assembly", "Graph the assembly"],
    ];
    const clear = iconButton("close", "Clear the selection", () => this.store.update({ selection: undefined }));
    const focused = this.controls.contains(document.activeElement) && document.activeElement?.ariaLabel;
    fill(
      this.controls,
      select("File", files, subplot.file ?? "", (file) => this.choose({ file, line: undefined })),
      h("div", { className: "group" }, ...this.metricControls(metrics, subplot)),
      both && select("Graph", graphs, subplot.by ?? "", (by) => this.choose({ graph: by ? "assembly" : undefined })),
      filtered && selection && h("div", { className: "chip" }, formatRange(selection, selection.unit), clear),
    );
    [...this.controls.querySelectorAll("select")].find((control) => control.ariaLabel === focused)?.focus();
  }

  private get graphsAssembly(): boolean {
    return !this.page?.source || (Boolean(this.page.assembly) && this.figure.subplots[0]?.by === "assembly");
  }

  private get graphed(): { listing?: Listing; line?: number } {
    const side = this.graphsAssembly ? "assembly" : "source";
    return { listing: this.page?.[side], line: this.picked[side] };
  }

  private jump(line: number | undefined): void {
    if (line === undefined) return;
    if (this.graphsAssembly) this.pickAssembly(line, true);
    else this.pickSource(line, true);
  }

  /** Moves along the lines in order of value; with no step, to the highest. */
  private jumpByRank(step: number | undefined): void {
    const { listing, line = 0 } = this.graphed;
    const lines = byValue(listing);
    this.jump(lines[step === undefined ? 0 : Math.max(lines.indexOf(line) + step, 0)]);
  }

  private jumpNear(position: number, reach: number): void {
    const near = byValue(this.graphed.listing).find((line) => Math.abs(line - position) <= Math.max(reach, 0.5));
    this.jump(near ?? Math.round(position));
  }

  private pickSource(line: number | undefined, reveal: boolean): void {
    const linked = (this.page?.links ?? []).filter(([, source]) => source === line).map(([own]) => own);
    const wanted = new Set(linked);
    const assembly = byValue(this.page?.assembly).find((own) => wanted.has(own)) ?? linked[0];
    this.sourcePane.mark(line === undefined ? [] : [line], reveal ? line : undefined);
    this.assemblyPane.mark(linked, assembly);
    this.setPicked(line, assembly);
  }

  private pickAssembly(line: number, reveal: boolean): void {
    const source = this.page?.links.find(([own]) => own === line)?.[1];
    this.assemblyPane.mark([line], reveal ? line : undefined);
    this.sourcePane.mark(source === undefined ? [] : [source], source);
    this.setPicked(source, line);
  }

  private setPicked(source: number | undefined, assembly: number | undefined): void {
    this.picked = { source, assembly };
    this.renderCursor();
    if (this.store.state.source.line !== source) this.choose({ line: source });
  }

  private renderCursor(): void {
    const [panel] = this.graph.panels;
    const { line } = this.graphed;
    place(this.cursor, undefined);
    if (!panel || line === undefined || line < panel.x.min || line > panel.x.max) return;
    const position = (x: number) => panel.left + panel.width * fractionOf(panel.x, x);
    const left = position(line - 0.5);
    place(this.cursor, { left, width: position(line + 0.5) - left, top: panel.top, height: panel.height });
  }
}
