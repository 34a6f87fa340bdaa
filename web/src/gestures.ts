// Pointer and wheel gestures on a figure: box zoom, pan, and selecting a range of time.

import { h } from "./dom";
import { type Box, type FigureView, place, type Point } from "./figure-view";
import type { Figure, Panel, Range } from "./types";
import { between, setX, setY, wantedX, ZoomHistory } from "./zoom";

export type Tool = "zoom" | "pan" | "select";

export interface GestureTarget {
  figure(): Figure | undefined;
  tool(): Tool;
  changed(): void;
  selected?(range: Range, panel: Panel): void;
  clicked?(point: Point, panel: Panel): void;
}

/** A shorter drag is a click, and a flatter box zooms in x alone. */
const MIN_DRAG = 4;
const MIN_BOX_HEIGHT = 18;
const ZOOM_PER_WHEEL_PIXEL = 0.002;
const PIXELS_PER_WHEEL_LINE = 33;
const MIDDLE_BUTTON = 1;

interface Drag {
  tool: Tool;
  figure: Figure;
  index: number;
  panel: Panel;
  start: Point;
  moved: boolean;
}

const clamp = (value: number, min: number, max: number) => Math.min(Math.max(value, min), max);

export const xFraction = (panel: Panel, x: number) => (x - panel.left) / panel.width;

function yFraction(panel: Panel, y: number): number {
  const fromTop = (y - panel.top) / panel.height;
  return panel.rows_on_y ? fromTop : 1 - fromTop;
}

function inside(panel: Panel, { x, y }: Point): Point {
  return { x: clamp(x, panel.left, panel.left + panel.width), y: clamp(y, panel.top, panel.top + panel.height) };
}

/** A drag that leaves its panel above or below means the whole height. */
function zoomsInY({ tool, panel, start }: Drag, end: Point): boolean {
  return tool === "zoom" && Math.abs(end.y - start.y) >= MIN_BOX_HEIGHT && inside(panel, end).y === end.y;
}

export class Gestures {
  private readonly outline = h("div", { className: "outline", hidden: true });
  private drag?: Drag;

  constructor(
    private readonly view: FigureView,
    private readonly target: GestureTarget,
  ) {
    const { sheet } = view;
    sheet.append(this.outline);
    sheet.addEventListener("pointerdown", (event) => this.press(event));
    sheet.addEventListener("pointermove", (event) => this.move(view.pointAt(event)));
    sheet.addEventListener("pointerup", (event) => this.release(view.pointAt(event)));
    sheet.addEventListener("pointercancel", () => this.endDrag());
    sheet.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    sheet.addEventListener("dblclick", () => this.travel("home"));
  }

  travel(direction: "home" | "back" | "forward"): void {
    const figure = this.target.figure();
    if (!figure) return;
    ZoomHistory.of(figure)[direction]();
    this.target.changed();
  }

  /** Shows the part of x between two fractions of what is shown now. */
  step(from: number, to: number, index = this.view.panels.findIndex((panel) => panel.shares_x)): void {
    const figure = this.target.figure();
    const panel = this.view.panels[Math.max(index, 0)];
    if (!figure || !panel) return;
    ZoomHistory.of(figure).rememberStep();
    setX(figure, Math.max(index, 0), panel, between(wantedX(figure, Math.max(index, 0), panel), from, to));
    this.target.changed();
  }

  private wheel(event: WheelEvent): void {
    const point = this.view.pointAt(event);
    const hit = this.view.panelAt(point);
    if (!hit || hit.panel.type === "ranking") return;
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : PIXELS_PER_WHEEL_LINE;
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      const shift = (event.deltaX * unit) / hit.panel.width;
      this.step(shift, 1 + shift, hit.index);
      return;
    }
    const factor = Math.exp(event.deltaY * unit * ZOOM_PER_WHEEL_PIXEL);
    const anchor = xFraction(hit.panel, point.x);
    this.step(anchor - anchor * factor, anchor + (1 - anchor) * factor, hit.index);
  }

  private press(event: PointerEvent): void {
    const start = this.view.pointAt(event);
    const hit = this.view.panelAt(start);
    const figure = this.target.figure();
    if (!hit || !figure || event.button > MIDDLE_BUTTON) return;
    const tool = event.shiftKey || event.button === MIDDLE_BUTTON ? "pan" : this.target.tool();
    this.drag = { tool, figure, ...hit, start, moved: false };
    this.view.sheet.setPointerCapture(event.pointerId);
  }

  private move(point: Point): void {
    const { drag } = this;
    if (!drag || (!drag.moved && Math.hypot(point.x - drag.start.x, point.y - drag.start.y) < MIN_DRAG)) return;
    if (!drag.moved && drag.tool === "pan") ZoomHistory.of(drag.figure).remember();
    drag.moved = true;
    if (drag.tool === "pan") this.pan(drag, point);
    else place(this.outline, this.boxOf(drag, point));
  }

  private pan({ figure, index, panel, start }: Drag, point: Point): void {
    const shift = xFraction(panel, start.x) - xFraction(panel, point.x);
    setX(figure, index, panel, between(panel.x, shift, 1 + shift));
    if (figure.subplots[index]?.y?.min !== undefined) {
      const lift = yFraction(panel, start.y) - yFraction(panel, point.y);
      setY(figure, index, panel, between(panel.y, lift, 1 + lift));
    }
    this.target.changed();
  }

  private boxOf(drag: Drag, point: Point): Box {
    const { start, panel } = drag;
    const end = inside(panel, point);
    const rows = zoomsInY(drag, point)
      ? { top: Math.min(start.y, end.y), height: Math.abs(end.y - start.y) }
      : this.view.columnOf(panel);
    return { left: Math.min(start.x, end.x), width: Math.abs(end.x - start.x), ...rows };
  }

  private release(point: Point): void {
    const { drag } = this;
    this.endDrag();
    if (!drag) return;
    const { figure, index, panel, start } = drag;
    if (!drag.moved) this.target.clicked?.(point, panel);
    if (!drag.moved || drag.tool === "pan") return;

    const end = inside(panel, point);
    const wide = Math.abs(end.x - start.x) >= MIN_DRAG;
    const range = between(panel.x, xFraction(panel, start.x), xFraction(panel, end.x));
    if (drag.tool === "select") {
      if (wide) this.target.selected?.(range, panel);
      return;
    }
    ZoomHistory.of(figure).remember();
    if (wide) setX(figure, index, panel, range);
    if (zoomsInY(drag, point))
      setY(figure, index, panel, between(panel.y, yFraction(panel, start.y), yFraction(panel, end.y)));
    this.target.changed();
  }

  private endDrag(): void {
    this.drag = undefined;
    place(this.outline, undefined);
  }
}
