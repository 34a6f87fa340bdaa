// Numbers as people read them.

import type { Range, Value } from "./types";

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const PRECISE = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 4 });
const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

/** Sorts "rank 2" before "rank 10". */
export const NATURAL_ORDER = new Intl.Collator("en", { numeric: true });

const PREFIXES: Record<string, { base: number; names: string[] }> = {
  bytes: { base: 1024, names: ["B", "KiB", "MiB", "GiB", "TiB"] },
  ns: { base: 1000, names: ["ns", "µs", "ms", "s"] },
  "bytes/s": { base: 1000, names: ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"] },
};

export function formatNumber(value: number): string {
  return (Math.abs(value) >= 1000 ? WHOLE : PRECISE).format(value);
}

export function formatCompact(value: number, unit: string): string {
  return unit in PREFIXES || unit === "%" ? formatValue(value, unit) : COMPACT.format(value);
}

function scaleFor(magnitude: number, unit: string): { divisor: number; name: string } | undefined {
  const prefixes = PREFIXES[unit];
  if (!prefixes) return undefined;
  const fitting = Math.floor(Math.log(Math.max(Math.abs(magnitude), 1)) / Math.log(prefixes.base) + 1e-9);
  const power = Math.min(fitting, prefixes.names.length - 1);
  return { divisor: prefixes.base ** power, name: prefixes.names[power] ?? unit };
}

/** Sizes and times get a fitting unit. Unknown is a dash, never zero. */
export function formatValue(value: Value, unit = ""): string {
  if (typeof value !== "number") return value ?? "–";
  if (unit === "address") return `0x${value.toString(16)}`;
  const scale = scaleFor(value, unit);
  if (scale) return `${formatNumber(value / scale.divisor)} ${scale.name}`;
  return unit === "%" ? `${formatNumber(value)}%` : formatNumber(value);
}

/** A stretch of an x axis, with enough digits to tell its ends apart. */
export function formatRange({ min, max }: Range, unit: string): string {
  const { divisor, name } = scaleFor(max, unit) ?? { divisor: 1, name: unit };
  const needed = max > min ? Math.ceil(-Math.log10((max - min) / divisor)) + 1 : 3;
  const maximumFractionDigits = Math.min(Math.max(needed, 0), 9);
  const text = (value: number) => (value / divisor).toLocaleString("en-US", { maximumFractionDigits });
  if (unit === "line") return max > min ? `lines ${min} – ${max}` : `line ${max}`;
  return max > min ? `${text(min)} – ${text(max)} ${name}` : `${text(max)} ${name}`;
}

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function capitalized(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Lets a long metric name wrap between its words. */
export function breakable(name: string): string {
  return name.replace(/[_.]/g, "$&\u200b");
}
