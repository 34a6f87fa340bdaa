// A sortable, filterable table of items and their metrics. Shared by the viewer and the static report.

import { button, fill, h } from "./dom";
import { baseName, breakable, capitalized, formatValue, NATURAL_ORDER } from "./format";
import type { Metric, Table } from "./types";

type Row = Table["rows"][number];
export type OpenLine = (file: string, line: number) => void;

const FIRST_ROWS = 15;
const MORE_ROWS = 200;
const MANY_COLUMNS = 12;
const NAME_COLUMN = -1;

function compareRows(a: Row, b: Row, column: number, direction: number): number {
  const cell = (row: Row) => (column === NAME_COLUMN ? row.name : (row.values[column] ?? null));
  const [first, second] = [cell(a), cell(b)];
  // Unknown is neither small nor large: it goes last in both directions.
  if (first === null || second === null) return Number(first === null) - Number(second === null);
  if (typeof first === "number" && typeof second === "number") return direction * (first - second);
  return direction * NATURAL_ORDER.compare(String(first), String(second));
}

export class SortableTable {
  readonly element: HTMLElement;
  private readonly head = h("tr");
  private readonly body = h("tbody");
  private readonly footer = h("footer");
  private readonly filter = h("input", { type: "search", placeholder: "Filter" });
  private readonly largest: number[];
  private visible: (Metric & { column: number })[] = [];
  private sort?: { column: number; direction: number };
  private shown = FIRST_ROWS;

  /** `open` makes links of the rows that stand for a source line. */
  constructor(
    private readonly table: Table,
    private readonly open?: OpenLine,
  ) {
    const { by, columns, rows } = table;
    const title = `By ${by}`;
    // Bars compare a column's values, which needs them to be in one unit.
    const mixedUnits = rows.some(({ unit }) => unit !== rows[0]?.unit);
    this.largest = columns.map(({ label, unit }, column) =>
      label || (mixedUnits && !unit)
        ? 0
        : rows.reduce((most, row) => Math.max(most, Math.abs(Number(row.values[column])) || 0), 0),
    );
    this.filter.ariaLabel = `Filter by ${by}`;
    this.filter.hidden = rows.length <= FIRST_ROWS;
    this.filter.oninput = () => this.render();
    const allColumns = h("input", { type: "checkbox" });
    allColumns.onchange = () => this.chooseColumns(allColumns.checked);
    const foldable = columns.length > MANY_COLUMNS && columns.some(({ headline }) => headline);
    const toggle = foldable && h("label", { className: "flag" }, allColumns, "All columns");
    this.element = h(
      "section",
      { className: "table", ariaLabel: title },
      h("header", {}, h("h2", {}, title), toggle, this.filter),
      h("div", { className: "scroller" }, h("table", {}, h("thead", {}, this.head), this.body)),
      this.footer,
    );
    this.chooseColumns(!foldable);
  }

  /** A wide table starts with the columns that the text report has. A line's name says its file and number. */
  private chooseColumns(all: boolean): void {
    const { by, columns } = this.table;
    const repeatsName = (name: string) => by === "line" && (name === "file" || name === "line");
    this.visible = columns
      .map((metric, column) => ({ ...metric, column }))
      .filter(({ name, headline }) => !repeatsName(name) && (all || headline));
    const headings = this.visible.map(({ name, meaning, column }) => this.heading(name, meaning, column));
    fill(this.head, this.heading(capitalized(by), "", NAME_COLUMN), ...headings);
    this.render();
  }

  private heading(name: string, meaning: string, column: number): HTMLElement {
    const control = button(breakable(name), () => {
      const first = column === NAME_COLUMN ? 1 : -1;
      this.sort = { column, direction: this.sort?.column === column ? -this.sort.direction : first };
      for (const other of this.head.children) other.ariaSort = null;
      cell.ariaSort = this.sort.direction > 0 ? "ascending" : "descending";
      this.render();
    });
    control.ariaLabel = name;
    const cell = h("th", { scope: "col", title: meaning }, control);
    return cell;
  }

  private cell(row: Row, column: number): HTMLElement {
    const value = row.values[column] ?? null;
    const { unit, signed } = this.table.columns[column] ?? {};
    const text = (signed && Number(value) > 0 ? "+" : "") + formatValue(value, unit || row.unit);
    const cell = h("td", { title: value === null ? "not measured" : String(value) }, text);
    const largest = this.largest[column] ?? 0;
    if (typeof value === "number" && largest > 0 && this.table.rows.length > 1)
      cell.style.setProperty("--share", `${(100 * Math.abs(value)) / largest}%`);
    return cell;
  }

  private row(row: Row): HTMLElement {
    const { open, table } = this;
    const valueOf = (wanted: string) => row.values[table.columns.findIndex(({ name }) => name === wanted)];
    const [file, line] = [valueOf("file"), valueOf("line")];
    const text = (row.incomplete ? "* " : "") + (table.by === "line" ? baseName(row.name) : row.name);
    const name =
      open && typeof file === "string" && typeof line === "number" ? button(text, () => open(file, line)) : text;
    const cells = this.visible.map(({ column }) => this.cell(row, column));
    return h("tr", {}, h("th", { scope: "row", title: row.name }, name), ...cells);
  }

  private render(): void {
    const { sort, table } = this;
    const wanted = this.filter.value.toLowerCase();
    const rows = table.rows.filter(({ name }) => name.toLowerCase().includes(wanted));
    if (sort) rows.sort((a, b) => compareRows(a, b, sort.column, sort.direction));
    fill(this.body, ...rows.slice(0, this.shown).map((row) => this.row(row)));

    const showMore = () => {
      this.shown += MORE_ROWS;
      this.render();
    };
    const hidden = rows.length - this.shown;
    fill(
      this.footer,
      hidden > 0 && button(`Show more (${formatValue(hidden)} left)`, showMore),
      table.omitted > 0 && `${formatValue(table.omitted)} smaller rows are left out; the command line lists all.`,
    );
  }
}
