// The time-lapse view: the metric list, figures in tabs, and their settings.

import { button, fill, h, iconButton } from "./dom";
import { exportMenu } from "./export-menu";
import { applied, askToSaveFavourite } from "./favourites";
import { FigureView, place } from "./figure-view";
import { formatRange } from "./format";
import { Gestures, type Tool } from "./gestures";
import { MetricList } from "./metric-list";
import { Settings } from "./settings";
import { type Store, type Tab, type View, Watch } from "./store";
import { TabBar } from "./tab-bar";
import type { Figure, Subplot } from "./types";
import { fractionOf, ZoomHistory } from "./zoom";

/** Subplots fill the window, within these heights; more of them make the figure scroll. */
const MIN_SUBPLOT_HEIGHT = 115;
const MAX_SUBPLOT_HEIGHT = 460;
const FRAME_HEIGHT = 70;
const KEY_PAN = 0.2;
const KEY_ZOOM = 0.25;

function fittingHeight({ subplots }: Figure, room: number): number {
  const height = (each: number) => FRAME_HEIGHT + each * subplots.length;
  return Math.min(Math.max(room, height(MIN_SUBPLOT_HEIGHT)), height(MAX_SUBPLOT_HEIGHT));
}

export class TimeView implements View {
  readonly element: HTMLElement;
  private readonly figureView: FigureView;
  private readonly gestures: Gestures;
  private readonly tabBar: TabBar;
  private readonly metrics: MetricList;
  private readonly settings: Settings;
  private readonly empty = h("p", { className: "placeholder" }, "Choose metrics on the left to plot them here.");
  private readonly band = h("div", { className: "outline selection", hidden: true });
  private readonly chip = h("div", { className: "chip" });
  private readonly chipWatch = new Watch();
  private readonly back = iconButton("back", "Back", () => this.gestures.travel("back"), "b");
  private readonly forward = iconButton("forward", "Forward", () => this.gestures.travel("forward"), "f");
  private readonly settingsButton = button("Settings", () => this.toggleSettings(), "sliders");
  private readonly tools: Record<Tool, HTMLButtonElement> = {
    zoom: iconButton("zoom", "Drag to zoom", () => this.setTool("zoom"), "z"),
    pan: iconButton("pan", "Drag to pan", () => this.setTool("pan"), "p"),
    select: iconButton("select", "Drag to select a range for the source view", () => this.setTool("select"), "r"),
  };
  private tool: Tool = "zoom";

  constructor(private readonly store: Store) {
    this.figureView = new FigureView(store, fittingHeight);
    this.figureView.sheet.append(this.band);
    this.figureView.onDrawn = () => this.renderSurroundings();
    this.gestures = new Gestures(this.figureView, {
      figure: () => this.tab?.figure,
      tool: () => this.tool,
      changed: () => store.changed(),
      selected: (range, panel) =>
        store.update({ selection: panel.shares_x ? { ...range, unit: panel.x_unit } : undefined }),
    });
    this.tabBar = new TabBar(store);
    this.metrics = new MetricList(
      store,
      (subplot) => this.add(subplot),
      (tab) => this.tabBar.open(tab),
    );
    this.settings = new Settings(store);
    this.settings.element.hidden = true;
    const stage = h(
      "div",
      { className: "stage" },
      this.tabBar.element,
      this.toolbar(),
      this.figureView.element,
      this.empty,
    );
    this.element = h("div", { className: "time-view" }, this.metrics.element, stage, this.settings.element);
  }

  private get tab(): Tab | undefined {
    return this.store.state.tabs[this.store.state.tab];
  }

  render(): void {
    const { state } = this.store;
    const overview = this.store.contents()?.overview;
    // A simulation that has just begun has no metrics yet; its overview comes with them.
    if (state.tabs.length === 0 && overview?.subplots.length)
      state.tabs.push({ name: "Overview", figure: applied(this.store, overview) });
    if (!this.tab) state.tab = 0;

    const figure = this.tab?.figure;
    this.empty.hidden = Boolean(figure?.subplots.length);
    this.figureView.element.hidden = !this.empty.hidden;
    this.tabBar.render();
    this.metrics.render();
    this.renderSurroundings();
    // Last, when the room for it is settled.
    if (figure) this.figureView.show(figure);
  }

  onKey({ key }: KeyboardEvent): boolean {
    const { gestures, tabBar } = this;
    const zoomIn = () => gestures.step(KEY_ZOOM, 1 - KEY_ZOOM);
    const actions: Record<string, () => void> = {
      "/": () => this.metrics.search.select(),
      ArrowLeft: () => gestures.step(-KEY_PAN, 1 - KEY_PAN),
      ArrowRight: () => gestures.step(KEY_PAN, 1 + KEY_PAN),
      "+": zoomIn,
      "=": zoomIn,
      "-": () => gestures.step(-2 * KEY_ZOOM, 1 + 2 * KEY_ZOOM),
      h: () => gestures.travel("home"),
      b: () => gestures.travel("back"),
      f: () => gestures.travel("forward"),
      z: () => this.setTool("zoom"),
      p: () => this.setTool("pan"),
      r: () => this.setTool("select"),
      a: () => this.selectShownRange(),
      n: () => tabBar.openEmpty(),
      F2: () => tabBar.setRenaming(true),
      "[": () => tabBar.cycle(-1),
      "]": () => tabBar.cycle(1),
      s: () => this.toggleSettings(),
      "*": () => this.saveFavourite(),
      Escape: () => this.store.update({ selection: undefined }),
    };
    actions[key]?.();
    return key in actions;
  }

  private toolbar(): HTMLElement {
    const home = iconButton("home", "Home", () => this.gestures.travel("home"), "h");
    return h(
      "div",
      { className: "toolbar" },
      h("div", { className: "group" }, home, this.back, this.forward),
      h("div", { className: "group" }, ...Object.values(this.tools)),
      this.chip,
      h("span", { className: "spacer" }),
      button("Save favourite", () => this.saveFavourite(), "star"),
      exportMenu(() => ({ name: this.tab?.name ?? "", figure: this.empty.hidden ? this.figureView.drawn : undefined })),
      this.settingsButton,
    );
  }

  private add(subplot: Subplot): void {
    if (!this.tab) this.tabBar.openEmpty();
    this.tab?.figure.subplots.push(subplot);
    this.store.changed();
  }

  private setTool(tool: Tool): void {
    this.tool = tool;
    this.renderSurroundings();
  }

  private toggleSettings(): void {
    this.settings.element.hidden = !this.settings.element.hidden;
    this.renderSurroundings();
  }

  private saveFavourite(): void {
    if (this.tab?.figure.subplots.length) askToSaveFavourite(this.store, this.tab);
  }

  private selectShownRange(): void {
    const panel = this.figureView.panels.find(({ shares_x }) => shares_x);
    if (panel) this.store.update({ selection: { min: panel.x.min, max: panel.x.max, unit: panel.x_unit } });
  }

  /** Everything that depends on the figure as it was last drawn. */
  private renderSurroundings(): void {
    const figure = this.tab?.figure;
    this.back.disabled = !figure || !ZoomHistory.of(figure).canGoBack;
    this.forward.disabled = !figure || !ZoomHistory.of(figure).canGoForward;
    for (const [tool, control] of Object.entries(this.tools)) control.ariaPressed = String(tool === this.tool);
    this.figureView.sheet.dataset.tool = this.tool;
    this.settingsButton.ariaPressed = String(!this.settings.element.hidden);
    if (figure && !this.settings.element.hidden) this.settings.render(figure, this.figureView.panels);
    this.renderSelection();
  }

  private renderSelection(): void {
    const { selection } = this.store.state;
    const panel = this.figureView.panels.find(({ shares_x, x_unit }) => shares_x && x_unit === selection?.unit);
    place(this.band, undefined);
    if (selection && panel) {
      const position = (x: number) => panel.left + panel.width * Math.min(Math.max(fractionOf(panel.x, x), 0), 1);
      const [left, right] = [position(selection.min), position(selection.max)];
      if (right > left) place(this.band, { left, width: right - left, ...this.figureView.columnOf(panel) });
    }
    const filters = this.store.contents()?.timed_line_metrics.some(({ axis }) => axis === selection?.unit);
    this.chip.hidden = !selection;
    if (!this.chipWatch.differs(selection, filters) || !selection) return;
    fill(
      this.chip,
      formatRange(selection, selection.unit),
      filters && button("Show in source", () => this.store.update({ view: "source" })),
      iconButton("close", "Clear the selection", () => this.store.update({ selection: undefined })),
    );
  }
}
