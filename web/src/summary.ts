// The summary of a run. Shared by the viewer and the static report.

import { type Child, h } from "./dom";
import { breakable, formatValue } from "./format";
import { type OpenLine, SortableTable } from "./table";
import type { Summary } from "./types";

const MAX_TILES = 12;
const FIRST_FINDINGS = 6;

function definitions(pairs: [term: string, value: string, hint?: string][]): HTMLElement {
  const items = pairs.flatMap(([term, value, title = ""]) => [h("dt", { title }, term), h("dd", {}, value)]);
  return h("dl", {}, ...items);
}

function totals({ totals: { columns, rows } }: Summary): Child[] {
  const all = columns.map((column, index) => ({
    ...column,
    text: formatValue(rows[0]?.values[index] ?? null, column.unit),
  }));
  const headlines = all.filter(({ headline }, index) => headline && rows[0]?.values[index] !== null);
  const featured = (all.length > MAX_TILES && headlines.length > 0 ? headlines : all).slice(0, MAX_TILES);
  const tiles = featured.map(({ name, text, meaning }) =>
    h("div", { title: meaning }, h("b", {}, text), h("span", {}, breakable(name))),
  );
  const rest = all.filter((total) => !featured.includes(total));
  const list = definitions(rest.map(({ name, text, meaning }) => [name, text, meaning]));
  return [
    tiles.length > 0 && h("section", { className: "tiles", ariaLabel: "Totals" }, ...tiles),
    rest.length > 0 && h("details", {}, h("summary", {}, `${rest.length} more totals`), list),
  ];
}

function gaps({ gaps }: Summary): Child {
  const items = gaps.map(({ reason, count, first, places = 0 }) => {
    const where = first === undefined ? "" : `, in ${first}${places > 1 ? " and others" : ""}`;
    return h("li", {}, reason, count !== undefined && `: ${formatValue(count)}`, where);
  });
  const heading = h("b", {}, "Incomplete. Missing from the totals, and from rows marked *:");
  return items.length > 0 && h("section", { className: "notice" }, heading, h("ul", {}, ...items));
}

function findings({ findings }: Summary): Child {
  const list = (some: Summary["findings"]) => h("ul", {}, ...some.map(({ text }) => h("li", {}, text)));
  const rest = findings.slice(FIRST_FINDINGS);
  const more = rest.length > 0 && h("details", {}, h("summary", {}, `${rest.length} more`), list(rest));
  const first = list(findings.slice(0, FIRST_FINDINGS));
  return findings.length > 0 && h("section", { className: "findings" }, h("h2", {}, "Findings"), first, more);
}

export function summaryPage(summary: Summary, figures: Child[], open?: OpenLine): HTMLElement {
  // Keys with a dot are an importer's notes to itself.
  const facts = Object.entries(summary.facts).filter(([key]) => !/^(import|ptx)\./.test(key));
  return h(
    "article",
    { className: "summary" },
    h("header", {}, h("h1", {}, summary.name), h("span", { className: "badge" }, summary.facts.profiler ?? "run")),
    gaps(summary),
    ...totals(summary),
    findings(summary),
    ...figures,
    ...summary.tables.map((table) => new SortableTable(table, open).element),
    h("section", {}, h("h2", {}, "About this run"), definitions(facts)),
  );
}
