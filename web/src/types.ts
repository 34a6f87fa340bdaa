// The JSON that the page and the server exchange. docs/figures.md describes the figure's keys.

/** Null is unknown. */
export type Value = number | string | null;

export interface Range {
  min: number;
  max: number;
}

export interface AxisSettings extends Partial<Range> {
  label?: string;
  log?: boolean;
}

export type Combine = "sum" | "max" | "mean";

export interface Subplot {
  run?: number;
  type?: string;
  metric?: string;
  title?: string;
  height?: number;
  derivative?: number;
  units?: string;
  against?: string;
  bins?: number;
  top?: number;
  x?: AxisSettings;
  y?: AxisSettings;
  color?: AxisSettings;
  colormap?: string;
  file?: string;
  by?: string;
  per?: string;
  combine?: Combine;
  per_combine?: Combine;
  during?: Range;
}

export interface Figure {
  title?: string;
  width?: number;
  height?: number;
  theme?: string;
  x?: AxisSettings;
  colormap?: string;
  shared_scale?: boolean;
  boundaries?: boolean;
  grid?: boolean;
  font?: { title?: number; label?: number; tick?: number };
  ticks?: { x?: number; y?: number };
  margins?: { left?: number; right?: number; top?: number; bottom?: number; spacing?: number };
  subplots: Subplot[];
}

export interface Scale extends Range {
  log: boolean;
}

/** Where a subplot was drawn, and what its open settings came to. */
export interface Panel {
  left: number;
  top: number;
  width: number;
  height: number;
  type: string;
  title: string;
  derivative: number;
  empty: boolean;
  shares_x: boolean;
  rows_on_y: boolean;
  x_unit: string;
  x: Scale;
  y: Scale;
  x_extent: Range;
  row_extent: number;
}

export interface Drawing {
  width: number;
  height: number;
  panels: Panel[];
}

export interface Reading {
  label: string;
  value?: Value;
  unit?: string;
  color?: string;
}

export interface Probe {
  x?: Range & { unit: string };
  panels: { title: string; hovered: boolean; readings: Reading[] }[];
}

export interface Metric {
  name: string;
  unit: string;
  meaning: string;
}

export interface SeriesInfo extends Metric {
  layout: "scalar" | "units" | "stacked" | "points";
  rows: number;
  row_label: string;
  axis: string;
}

export interface RunEntry {
  id: number;
  name: string;
  path: string;
  status: "importing" | "ready" | "failed";
  progress: number;
  error?: string;
  /** Rises whenever the run's data changes. */
  version: number;
}

export interface Favourite {
  title: string;
  description: string;
  figure: Figure;
  /** AerialVision's bookmarks are read but never changed. */
  imported?: boolean;
}

export interface Session {
  runs: RunEntry[];
  recent: string[];
  favourites: Favourite[];
  colormaps: string[];
  follow: boolean;
  warning?: string;
}

export interface Contents {
  complete: boolean;
  series: SeriesInfo[];
  has_spans: boolean;
  /** The metrics that each kind of item (kernel, object...) can be ranked by. */
  rankings: Record<string, Metric[]>;
  files: string[];
  line_metrics: Metric[];
  timed_line_metrics: SeriesInfo[];
  overview: Figure;
}

export interface Table {
  by: string;
  columns: (Metric & { label: boolean; headline: boolean; signed?: boolean })[];
  /** A row's unit holds for the columns that have none. */
  rows: { name: string; values: Value[]; incomplete: boolean; unit?: string }[];
  omitted: number;
}

export interface Summary {
  name: string;
  facts: Record<string, string>;
  gaps: { reason: string; count?: number; first?: string; places?: number }[];
  findings: { text: string }[];
  totals: Table;
  tables: Table[];
}

export interface Comparison {
  metrics: Metric[];
  rows: { name: string; a: Value[]; b: Value[]; only_in?: string }[];
  omitted: number;
  complete: boolean;
}

export interface Listing {
  title: string;
  /** Absent if the text cannot be shown; `problem` then says why. */
  text?: string;
  problem?: string;
  values: [line: number, value: number][];
}

export interface SourcePage {
  source?: Listing;
  assembly?: Listing;
  links: [assemblyLine: number, sourceLine: number][];
  combine: Combine;
  per_combine: Combine;
  unit: string;
}

export interface Directory {
  path: string;
  parent?: string;
  entries: { name: string; path: string; directory: boolean }[];
}
