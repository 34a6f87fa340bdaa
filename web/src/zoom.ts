// Zooming is a change to the ranges in a figure's description. This file does the arithmetic and keeps the history.

import type { AxisSettings, Figure, Panel, Range, Scale } from "./types";

/** x values are whole cycles, nanoseconds or lines: there is nothing to see in less. */
const MIN_SHARED_WIDTH = 2;
const MIN_RELATIVE_WIDTH = 1e-12;
/** Wheel and key steps this close together are one step of the history. */
const SAME_GESTURE_MS = 500;

export function valueAt({ min, max, log }: Scale, fraction: number): number {
  return log ? min * (max / min) ** fraction : min + (max - min) * fraction;
}

export function fractionOf({ min, max, log }: Scale, value: number): number {
  return log ? Math.log(value / min) / Math.log(max / min) : (value - min) / (max - min);
}

/** The part of a scale between two fractions, which may lie outside 0..1. */
export function between(scale: Scale, from: number, to: number): Range {
  return { min: valueAt(scale, Math.min(from, to)), max: valueAt(scale, Math.max(from, to)) };
}

/** Slides a range back inside `extent`. Undefined means all of it, and then keeps up with a growing run. */
function within(range: Range, extent: Range, log: boolean): Range | undefined {
  const whole = { ...extent, log };
  const from = fractionOf(whole, range.min);
  const width = fractionOf(whole, range.max) - from;
  if (!(width < 1 - MIN_RELATIVE_WIDTH)) return undefined;
  if (from >= 0 && from + width <= 1) return range;
  return from < 0 ? between(whole, 0, width) : between(whole, 1 - width, 1);
}

function withRange(axis: AxisSettings | undefined, range: Partial<Range> | undefined): AxisSettings {
  return { ...axis, min: range?.min, max: range?.max };
}

function xOwner(figure: Figure, index: number, panel: Panel): { x?: AxisSettings } {
  return panel.shares_x ? figure : (figure.subplots[index] ?? {});
}

/** The x scale that the figure asks for, which during a gesture is ahead of the one that was drawn. */
export function wantedX(figure: Figure, index: number, panel: Panel): Scale {
  const { min = panel.x_extent.min, max = panel.x_extent.max } = xOwner(figure, index, panel).x ?? {};
  return { min, max, log: panel.x.log };
}

export function setX(figure: Figure, index: number, panel: Panel, range: Range): void {
  const narrowest = Math.max(panel.shares_x ? MIN_SHARED_WIDTH : 0, Math.abs(range.max) * MIN_RELATIVE_WIDTH);
  if (!(range.max - range.min > narrowest)) return;
  const owner = xOwner(figure, index, panel);
  owner.x = withRange(owner.x, within(range, panel.x_extent, panel.x.log));
}

export function setY(figure: Figure, index: number, panel: Panel, range: Range): void {
  const subplot = figure.subplots[index];
  if (!subplot || !(range.max > range.min)) return;
  if (!panel.rows_on_y) {
    subplot.y = withRange(subplot.y, range);
    return;
  }
  const min = Math.round(range.min);
  const rows = { min, max: min + Math.max(Math.round(range.max - range.min), 1) };
  const kept = within(rows, { min: 0, max: panel.row_extent }, false);
  subplot.y = withRange(subplot.y, kept && { min: Math.round(kept.min), max: Math.round(kept.max) });
}

/** Only ranges: labels, colours and every other setting stay as they are through home, back and forward. */
type Snapshot = Map<object, { x?: Partial<Range>; y?: Partial<Range> }>;

function snapshot(figure: Figure): Snapshot {
  const taken: Snapshot = new Map([[figure, { x: { ...figure.x } }]]);
  for (const subplot of figure.subplots) taken.set(subplot, { x: { ...subplot.x }, y: { ...subplot.y } });
  return taken;
}

function restore(figure: Figure, taken: Snapshot): void {
  figure.x = withRange(figure.x, taken.get(figure)?.x);
  for (const subplot of figure.subplots) {
    subplot.x = withRange(subplot.x, taken.get(subplot)?.x);
    subplot.y = withRange(subplot.y, taken.get(subplot)?.y);
  }
}

export function resetZoom(figure: Figure): void {
  restore(figure, new Map());
}

export class ZoomHistory {
  private static readonly histories = new WeakMap<Figure, ZoomHistory>();
  private readonly past: Snapshot[] = [];
  private future: Snapshot[] = [];
  private lastStep = -Infinity;

  private constructor(private readonly figure: Figure) {}

  static of(figure: Figure): ZoomHistory {
    const history = this.histories.get(figure) ?? new ZoomHistory(figure);
    this.histories.set(figure, history);
    return history;
  }

  get canGoBack(): boolean {
    return this.past.length > 0;
  }

  get canGoForward(): boolean {
    return this.future.length > 0;
  }

  /** Call before changing a range. */
  remember(): void {
    this.past.push(snapshot(this.figure));
    this.future = [];
    this.lastStep = -Infinity;
  }

  /** Likewise, for one of many small steps. */
  rememberStep(): void {
    if (performance.now() - this.lastStep > SAME_GESTURE_MS) this.remember();
    this.lastStep = performance.now();
  }

  home(): void {
    this.remember();
    resetZoom(this.figure);
  }

  back(): void {
    this.travel(this.past, this.future);
  }

  forward(): void {
    this.travel(this.future, this.past);
  }

  private travel(from: Snapshot[], to: Snapshot[]): void {
    const target = from.pop();
    if (!target) return;
    to.push(snapshot(this.figure));
    restore(this.figure, target);
    this.lastStep = -Infinity;
  }
}
