// Saving a figure as a file.

import { exportFigure } from "./api";
import { attempt, button, download, h, icon } from "./dom";
import type { Figure } from "./types";

/** A copy whose runs are numbered 0, 1... in order of appearance, so that it applies to any runs. */
export function portable(figure: Figure): Figure {
  const copy = structuredClone(figure);
  const runs = [...new Set(copy.subplots.map((subplot) => subplot.run ?? 0))];
  for (const subplot of copy.subplots) subplot.run = runs.indexOf(subplot.run ?? 0);
  return copy;
}

/** `current` gives the figure as it is on the screen, and a name for its file. */
export function exportMenu(current: () => { name: string; figure?: Figure }): HTMLDetailsElement {
  const save = async (format: string) => {
    menu.open = false;
    const { name, figure } = current();
    if (!figure) throw new Error("There is no figure to export yet.");
    // Files are for papers and slides, whatever the page's theme.
    const light = { ...figure, theme: undefined };
    const content =
      format === "json"
        ? new Blob([JSON.stringify(portable(light), null, 2)], { type: "application/json" })
        : await exportFigure(light, format);
    download(`${name.replace(/[^\p{L}\p{N}._-]+/gu, "-")}.${format}`, content);
  };
  const formats = { png: "PNG", svg: "SVG", pdf: "PDF", csv: "CSV", json: "Description for memlens plot" };
  const items = Object.entries(formats).map(([format, label]) => button(label, () => attempt(save(format))));
  const menu = h("details", { className: "menu" }, h("summary", {}, icon("save"), "Export"), h("div", {}, ...items));
  addEventListener("pointerdown", (event) => {
    if (!menu.contains(event.target as Node)) menu.open = false;
  });
  return menu;
}
