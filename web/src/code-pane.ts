// One read-only listing, with a bar beside each line that has a value.

import { defaultKeymap } from "@codemirror/commands";
import { HighlightStyle, StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import { search, searchKeymap } from "@codemirror/search";
import { EditorState, StateEffect, StateField } from "@codemirror/state";
import {
  Decoration,
  type DecorationSet,
  EditorView,
  gutter,
  GutterMarker,
  keymap,
  lineNumbers,
} from "@codemirror/view";
import { tags } from "@lezer/highlight";

import { fill, h } from "./dom";
import { baseName, formatCompact, formatValue } from "./format";
import type { Listing } from "./types";

const HIGHLIGHTS = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--code-keyword)" },
  { tag: tags.typeName, color: "var(--code-type)" },
  { tag: [tags.number, tags.atom, tags.standard(tags.variableName)], color: "var(--code-number)" },
  { tag: tags.string, color: "var(--code-string)" },
  { tag: [tags.meta, tags.labelName], color: "var(--code-meta)" },
  { tag: tags.comment, color: "var(--muted)" },
]);

const MARKED_LINE = Decoration.line({ class: "marked" });
const setMarks = StateEffect.define<number[]>();
const valuesChanged = StateEffect.define();

const marks = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update(marked, { effects, newDoc, docChanged }) {
    for (const effect of effects)
      if (effect.is(setMarks))
        return Decoration.set(
          effect.value.map((n) => MARKED_LINE.range(newDoc.line(n).from)),
          true,
        );
    return docChanged ? Decoration.none : marked;
  },
  provide: (field) => EditorView.decorations.from(field),
});

class Bar extends GutterMarker {
  constructor(
    private readonly value: number,
    private readonly share: number,
    private readonly unit: string,
  ) {
    super();
  }

  override toDOM(): HTMLElement {
    const bar = h(
      "div",
      { className: "bar", title: formatValue(this.value, this.unit) },
      formatCompact(this.value, this.unit),
    );
    bar.style.setProperty("--share", `${100 * this.share}%`);
    return bar;
  }
}

export class CodePane {
  private readonly heading = h("header");
  private readonly problem = h("p", { className: "notice" });
  readonly element: HTMLElement;
  private readonly editor: EditorView;
  private bars = new Map<number, Bar>();
  private text = "";

  /** `onLine` hears of the lines that the user moves to, by pointer or by key. */
  constructor(label: string, language: StreamLanguage<unknown>, onLine: (line: number) => void) {
    const pickLine = {
      mousedown: (view: EditorView, line: { from: number }) => {
        view.dispatch({ selection: { anchor: line.from }, userEvent: "select" });
        return true;
      },
    };
    this.editor = new EditorView({
      extensions: [
        EditorState.readOnly.of(true),
        EditorView.contentAttributes.of({ "aria-label": `${label} text` }),
        gutter({
          class: "bars",
          lineMarker: (view, line) => this.bars.get(view.state.doc.lineAt(line.from).number) ?? null,
          lineMarkerChange: ({ transactions }) => transactions.some((t) => t.effects.some((e) => e.is(valuesChanged))),
          domEventHandlers: pickLine,
        }),
        lineNumbers({ domEventHandlers: pickLine }),
        language,
        syntaxHighlighting(HIGHLIGHTS),
        marks,
        search({ top: true }),
        keymap.of([...searchKeymap, ...defaultKeymap]),
        EditorView.updateListener.of(({ transactions, state }) => {
          if (transactions.some((t) => t.isUserEvent("select")))
            onLine(state.doc.lineAt(state.selection.main.head).number);
        }),
      ],
    });
    this.element = h("section", { className: "pane", ariaLabel: label }, this.heading, this.problem, this.editor.dom);
  }

  show(listing: Listing | undefined, unit: string): void {
    this.element.hidden = !listing;
    if (!listing) return;
    const { title, problem, values } = listing;
    fill(this.heading, h("b", { title }, baseName(title)));
    fill(this.problem, problem);
    this.problem.hidden = !problem;

    const largest = values.reduce((most, [, value]) => Math.max(most, Math.abs(value)), 0);
    this.bars = new Map(values.map(([line, value]) => [line, new Bar(value, Math.abs(value) / (largest || 1), unit)]));
    // Without its text a file is blank lines, so that the bars still stand at their line numbers.
    const text = listing.text ?? "\n".repeat(values.reduce((last, [line]) => Math.max(last, line), 0));
    const changes = text === this.text ? [] : { from: 0, to: this.editor.state.doc.length, insert: text };
    this.text = text;
    this.editor.dispatch({ changes, effects: valuesChanged.of(null) });
  }

  /** Highlights lines, and scrolls to `reveal` if it is given. */
  mark(lines: number[], reveal?: number): void {
    const { doc } = this.editor.state;
    const exists = (line: number) => Number.isInteger(line) && line >= 1 && line <= doc.lines;
    this.editor.dispatch({ effects: setMarks.of(lines.filter(exists)) });
    if (reveal === undefined || !exists(reveal)) return;
    const anchor = doc.line(reveal).from;
    this.editor.dispatch({ selection: { anchor }, effects: EditorView.scrollIntoView(anchor, { y: "center" }) });
  }
}
