// The forms for a figure and its subplots. Each control edits one key of the description, so none can reset another,
// and an empty control leaves its key to the default.

import { type Child, type Choice, field, fill, h, iconButton, select } from "./dom";
import { type Store, Watch } from "./store";
import type { Figure, Panel, Subplot } from "./types";

type Value = string | number | boolean | undefined;
type Tree = Record<string, unknown>;

const SERIES_TYPES: Choice[] = [
  ["line", "Line"],
  ["heatmap", "Heat map"],
  ["stacked", "Stacked bar"],
  ["bar", "Bar"],
  ["histogram", "Histogram"],
  ["scatter", "Scatter"],
];
const DERIVATIVES: Choice[] = [
  ["0", "As recorded"],
  ["1", "dy/dx"],
  ["2", "d²y/dx²"],
];
const named = (names: string[]) => names.map((name): Choice => [name, name]);

/** Controls bound to the keys of one object. A path such as "font.title" names a nested key. */
class Form {
  /** Each brings one control up to date: zooming changes ranges too. */
  readonly refreshers: (() => void)[] = [];

  constructor(
    private readonly target: object,
    private readonly changed: () => void,
  ) {}

  get(path: string): Value {
    return path.split(".").reduce<unknown>((tree, key) => (tree as Tree | undefined)?.[key], this.target) as Value;
  }

  set(path: string, value: Value): void {
    const keys = path.split(".");
    const last = keys.pop() ?? path;
    keys.reduce((tree, key) => (tree[key] ??= {}) as Tree, this.target as Tree)[last] = value;
    this.changed();
  }

  private input(label: string, path: string, properties: Partial<HTMLInputElement>): HTMLInputElement {
    const input = h("input", { ariaLabel: label, placeholder: "auto", ...properties });
    this.refreshers.push(() => {
      const value = this.get(path) ?? "";
      const shown = typeof value === "number" ? Number(value.toPrecision(10)) : value;
      if (document.activeElement !== input) input.value = String(shown);
    });
    return input;
  }

  text(label: string, path: string): HTMLElement {
    const input = this.input(label, path, {});
    input.oninput = () => this.set(path, input.value || undefined);
    return field(label, input);
  }

  /** One or more numbers on a row, each given as its path and the word in its empty box. */
  numbers(label: string, ...boxes: [path: string, hint: string][]): HTMLElement {
    const inputs = boxes.map(([path, placeholder]) => {
      const name = boxes.length > 1 ? `${label} ${placeholder}` : label;
      const input = this.input(name, path, { type: "number", step: "any", placeholder, title: name });
      input.onchange = () => this.set(path, input.value === "" ? undefined : input.valueAsNumber);
      return input;
    });
    return field(label, ...inputs);
  }

  range(label: string, path: string): HTMLElement {
    return this.numbers(label, [`${path}.min`, "min"], [`${path}.max`, "max"]);
  }

  flag(label: string, path: string, fallback = false): HTMLElement {
    const input = h("input", { type: "checkbox", checked: Boolean(this.get(path) ?? fallback) });
    input.onchange = () => this.set(path, input.checked);
    return h("label", { className: "flag" }, input, label);
  }

  choice(label: string, path: string, choices: Choice[], fallback: string | number): HTMLElement {
    const pick = (value: string) => this.set(path, typeof fallback === "number" ? Number(value) : value || undefined);
    return field(label, select(label, choices, String(this.get(path) ?? fallback), pick));
  }
}

export class Settings {
  readonly element = h("aside", { className: "settings", ariaLabel: "Settings" });
  private readonly watch = new Watch();
  private readonly expanded = new WeakSet<object>();
  private forms: Form[] = [];
  private parts: object[] = [];

  constructor(private readonly store: Store) {}

  render(figure: Figure, panels: Panel[]): void {
    const parts = [figure, ...figure.subplots];
    const replaced = parts.length !== this.parts.length || parts.some((part, index) => part !== this.parts[index]);
    const shapes = panels.map(({ type, derivative, shares_x, rows_on_y }) => [type, derivative, shares_x, rows_on_y]);
    const sources = figure.subplots.map(({ run, metric }) => [run, metric]);
    const runs = this.store.runs.map((run) => run.id);
    if (this.watch.differs(shapes, sources, runs) || replaced) this.rebuild(figure, panels);
    this.parts = parts;
    for (const form of this.forms) for (const refresh of form.refreshers) refresh();
  }

  private rebuild(figure: Figure, panels: Panel[]): void {
    const controls = () => [...this.element.querySelectorAll<HTMLElement>("input, select, summary, button")];
    const focused = controls().indexOf(document.activeElement as HTMLElement);
    this.forms = [];
    const cards = figure.subplots.map((subplot, index) => this.subplotCard(figure, subplot, panels[index]));
    fill(this.element, ...cards, this.figureCard(figure));
    controls()[focused]?.focus();
  }

  private form(target: object): Form {
    const form = new Form(target, () => this.store.changed());
    this.forms.push(form);
    return form;
  }

  private more(owner: object, ...controls: Child[]): HTMLElement {
    const details = h(
      "details",
      { open: this.expanded.has(owner) },
      h("summary", {}, "Labels and scales"),
      ...controls,
    );
    details.ontoggle = () => (details.open ? this.expanded.add(owner) : this.expanded.delete(owner));
    return details;
  }

  private subplotHeader(figure: Figure, subplot: Subplot): HTMLElement {
    const index = figure.subplots.indexOf(subplot);
    const moveTo = (to?: number) => () => {
      figure.subplots.splice(index, 1);
      if (to !== undefined) figure.subplots.splice(to, 0, subplot);
      this.store.changed();
    };
    return h(
      "header",
      {},
      h("h3", {}, subplot.metric ?? "Timeline"),
      index > 0 && iconButton("up", "Move up", moveTo(index - 1)),
      index + 1 < figure.subplots.length && iconButton("down", "Move down", moveTo(index + 1)),
      iconButton("close", "Remove subplot", moveTo()),
    );
  }

  private seriesControls(form: Form, subplot: Subplot, panel: Panel): Child[] {
    const all = this.store.contents(subplot.run ?? 0)?.series ?? [];
    const series = all.find(({ name }) => name.toLowerCase() === subplot.metric?.toLowerCase());
    const [outer, inner] = series?.row_label.split(".") ?? [];
    const units: Choice[] = [
      ["each", `Each ${series?.row_label || "unit"}`],
      ["sum", "Sum of all"],
      ["mean", "Mean of all"],
    ];
    if (inner) units.splice(1, 0, ["group", `Sum by ${outer}`]);
    const scalars = all.filter(({ layout, axis }) => layout === "scalar" && axis === series?.axis);
    const others: Choice[] = [["", series?.axis ?? "time"], ...named(scalars.map(({ name }) => name))];
    return [
      form.choice("Plot", "type", SERIES_TYPES, panel.type),
      form.choice("Values", "derivative", DERIVATIVES, panel.derivative),
      (series?.rows ?? 0) > 1 && form.choice("Rows", "units", units, "each"),
      ["line", "scatter"].includes(panel.type) && form.choice("Against", "against", others, ""),
      panel.type === "histogram" && form.numbers("Bins", ["bins", "auto"]),
    ];
  }

  private scaleControls(form: Form, panel: Panel): Child[] {
    const colored = panel.rows_on_y && ["heatmap", "scatter"].includes(panel.type);
    const colormaps: Choice[] = [["", "As the figure"], ...named(this.store.session.colormaps)];
    const values = colored ? "color" : panel.type === "ranking" ? "x" : "y";
    return [
      form.text("Title", "title"),
      form.text("Y label", "y.label"),
      form.range(panel.rows_on_y ? "Row range" : "Y range", "y"),
      ...(panel.shares_x ? [] : [form.text("X label", "x.label"), form.range("X range", "x")]),
      colored && form.choice("Colour map", "colormap", colormaps, ""),
      colored && form.range("Colour range", "color"),
      colored && form.text("Colour label", "color.label"),
      form.numbers("Height share", ["height", "auto"]),
      panel.type !== "spans" && form.flag("Logarithmic values", `${values}.log`),
    ];
  }

  private subplotCard(figure: Figure, subplot: Subplot, panel: Panel | undefined): HTMLElement {
    const form = this.form(subplot);
    const runs = this.store.runs.map(({ id, name }): Choice => [String(id), name]);
    const ofSeries = panel && SERIES_TYPES.some(([type]) => type === panel.type);
    return h(
      "section",
      { className: "card", ariaLabel: `Subplot ${figure.subplots.indexOf(subplot) + 1}` },
      this.subplotHeader(figure, subplot),
      runs.length > 1 && form.choice("Run", "run", runs, 0),
      ...(ofSeries ? this.seriesControls(form, subplot, panel) : []),
      panel?.type === "ranking" && form.numbers("Items", ["top", "auto"]),
      panel && this.more(subplot, ...this.scaleControls(form, panel)),
    );
  }

  private figureCard(figure: Figure): HTMLElement {
    const form = this.form(figure);
    const { colormaps } = this.store.session;
    return h(
      "section",
      { className: "card", ariaLabel: "Figure" },
      h("header", {}, h("h3", {}, "Figure")),
      form.text("Title", "title"),
      form.text("X label", "x.label"),
      form.range("X range", "x"),
      form.choice("Colour map", "colormap", named(colormaps), colormaps[0] ?? ""),
      form.numbers("Font sizes", ["font.title", "title"], ["font.label", "label"], ["font.tick", "tick"]),
      form.numbers("Tick density", ["ticks.x", "x"], ["ticks.y", "y"]),
      form.numbers("Side margins", ["margins.left", "left"], ["margins.right", "right"]),
      form.numbers("End margins", ["margins.top", "top"], ["margins.bottom", "bottom"]),
      form.numbers("Spacing", ["margins.spacing", "auto"]),
      form.numbers("Size", ["width", "width"], ["height", "height"]),
      form.flag("One scale across subplots", "shared_scale"),
      form.flag("Kernel boundaries", "boundaries", true),
      form.flag("Grid lines", "grid", true),
    );
  }
}
