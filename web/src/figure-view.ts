// Shows a figure that the server draws, with a crosshair and the values under it.

import { call, coalesced, drawFigure } from "./api";
import { fill, h } from "./dom";
import { formatRange, formatValue } from "./format";
import { type Store, Watch } from "./store";
import type { Figure, Panel, Probe, Reading } from "./types";

export interface Point {
  x: number;
  y: number;
}

export interface Box {
  left: number;
  top: number;
  width: number;
  height: number;
}

const TOOLTIP_OFFSET = 16;
const MIN_SIDE = 100;
const MAX_SIDE = 16000;
/** Above this, images take longer and look no better. */
const MAX_DENSITY = 2;

export function place(element: HTMLElement, box: Box | undefined): void {
  element.hidden = !box;
  if (!box) return;
  for (const side of ["left", "top", "width", "height"] as const) element.style[side] = `${box[side]}px`;
}

function readingRow({ label, value, unit, color }: Reading): HTMLElement {
  const swatch = h("i", { className: "swatch", hidden: !color });
  swatch.style.background = color ?? "";
  const amount = value === undefined ? "" : formatValue(value, unit);
  return h("div", { className: "reading" }, swatch, h("span", {}, label), h("b", {}, amount));
}

function describe(probe: Probe): HTMLElement[] {
  const sections = probe.panels.map(({ title, hovered, readings }) => {
    const only = readings.length === 1 && !(hovered && readings[0]?.label) ? readings[0] : undefined;
    const rows = only
      ? [readingRow({ ...only, label: [title, only.label].filter(Boolean).join(", ") })]
      : [h("div", { className: "heading" }, title), ...readings.map(readingRow)];
    return h("section", { className: hovered ? "hovered" : "" }, ...rows);
  });
  return probe.x ? [h("header", {}, formatRange(probe.x, probe.x.unit)), ...sections] : sections;
}

export class FigureView {
  readonly sheet = h("div", { className: "sheet" });
  readonly element = h("div", { className: "figure" }, this.sheet);
  /** The panels as last drawn, and the description (with its size) that gave them. */
  panels: Panel[] = [];
  drawn?: Figure;
  onDrawn?: () => void;

  private readonly image = h("canvas", { role: "img" });
  private readonly problem = h("p", { className: "notice bad", role: "alert", hidden: true });
  private readonly vertical = h("div", { className: "crosshair", hidden: true });
  private readonly horizontal = h("div", { className: "crosshair", hidden: true });
  private readonly tooltip = h("div", { className: "tooltip", role: "tooltip", hidden: true });
  private readonly watch = new Watch();
  private figure?: Figure;
  private pointer?: Point;

  /** `height` gives the figure's height, from the room that its element has. */
  constructor(
    private readonly store: Store,
    private readonly height: (figure: Figure, room: number) => number,
  ) {
    this.sheet.append(this.image, this.vertical, this.horizontal, this.tooltip);
    this.element.prepend(this.problem);
    new ResizeObserver(() => this.redraw()).observe(this.element);
    this.sheet.addEventListener("pointermove", (event) => this.hover(event.buttons ? undefined : this.pointAt(event)));
    this.sheet.addEventListener("pointerleave", () => this.hover(undefined));
  }

  show(figure: Figure): void {
    this.figure = figure;
    this.redraw();
  }

  pointAt(event: MouseEvent): Point {
    const corner = this.sheet.getBoundingClientRect();
    return { x: event.clientX - corner.left, y: event.clientY - corner.top };
  }

  panelAt({ x, y }: Point): { index: number; panel: Panel } | undefined {
    const index = this.panels.findIndex(
      (panel) => x >= panel.left && x <= panel.left + panel.width && y >= panel.top && y <= panel.top + panel.height,
    );
    const panel = this.panels[index];
    return panel && !panel.empty ? { index, panel } : undefined;
  }

  /** The vertical extent of a panel together with those that share its x axis. */
  columnOf(panel: Panel): { top: number; height: number } {
    const group = panel.shares_x ? this.panels.filter((other) => other.shares_x) : [panel];
    const top = Math.min(...group.map((other) => other.top));
    return { top, height: Math.max(...group.map((other) => other.top + other.height)) - top };
  }

  private readonly redraw = coalesced(
    () => this.draw(),
    (error) => {
      fill(this.problem, error instanceof Error ? error.message : String(error));
      this.problem.hidden = false;
      this.element.ariaBusy = "false";
    },
  );

  private async draw(): Promise<void> {
    if (!this.figure?.subplots.length || this.element.clientWidth === 0) return;
    const side = (length: number) => Math.min(Math.max(Math.floor(length), MIN_SIDE), MAX_SIDE);
    const figure = structuredClone({ ...this.figure, theme: this.store.theme });
    figure.width ??= side(this.element.clientWidth);
    figure.height ??= side(this.height(figure, this.element.offsetHeight));
    const density = Math.min(devicePixelRatio, MAX_DENSITY);
    if (!this.watch.differs(figure, density, this.store.dataVersion)) return;

    this.element.ariaBusy = "true";
    const drawing = await drawFigure(figure, density);
    // A canvas takes the decoded image at once, where an <img> would blink or decode it a second time.
    const bitmap = await createImageBitmap(drawing.image);
    [this.image.width, this.image.height] = [bitmap.width, bitmap.height];
    this.image.getContext("bitmaprenderer")?.transferFromImageBitmap(bitmap);
    this.image.ariaLabel = drawing.panels.map((panel) => panel.title).join("; ");
    this.sheet.style.width = `${drawing.width}px`;
    this.sheet.style.height = `${drawing.height}px`;
    this.panels = drawing.panels;
    this.drawn = figure;
    this.problem.hidden = true;
    this.element.ariaBusy = "false";
    this.onDrawn?.();
    this.hover(this.pointer);
  }

  private hover(point: Point | undefined): void {
    const panel = point && this.panelAt(point)?.panel;
    this.pointer = panel && point;
    place(this.vertical, panel && { left: point.x, width: 1, ...this.columnOf(panel) });
    place(this.horizontal, panel && { left: panel.left, width: panel.width, top: point.y, height: 1 });
    if (panel) this.probe();
    else this.tooltip.hidden = true;
  }

  private readonly probe = coalesced(
    async () => {
      if (!this.pointer || !this.drawn) return;
      this.showTooltip(await call("probe", { figure: this.drawn, ...this.pointer }));
    },
    () => (this.tooltip.hidden = true),
  );

  private showTooltip(probe: Probe): void {
    const { tooltip, pointer } = this;
    tooltip.hidden = !pointer || probe.panels.length === 0;
    if (!pointer) return;
    fill(tooltip, ...describe(probe));
    const corner = this.sheet.getBoundingClientRect();
    const right = corner.left + pointer.x + TOOLTIP_OFFSET;
    const fits = right + tooltip.offsetWidth < innerWidth;
    const top = Math.min(corner.top + pointer.y + TOOLTIP_OFFSET, innerHeight - tooltip.offsetHeight);
    tooltip.style.left = `${fits ? right : right - tooltip.offsetWidth - 2 * TOOLTIP_OFFSET}px`;
    tooltip.style.top = `${Math.max(top, 0)}px`;
  }
}
