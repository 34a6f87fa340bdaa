import { h, openDialog } from "./dom";

const KEYS: Record<string, [keys: string, action: string][]> = {
  Everywhere: [
    ["1 2 3 4", "summary, time lapse, source, compare"],
    ["o", "open, refresh and remove files"],
    ["t", "light or dark"],
  ],
  "Time lapse": [
    ["/", "search metrics; Enter plots the first"],
    ["+ - ← →", "zoom and pan (or wheel, and Shift-drag)"],
    ["h b f", "home, back, forward"],
    ["z p r", "a drag zooms, pans or selects a range"],
    ["a Esc", "select the range shown, clear the selection"],
    ["n [ ] F2", "new, previous, next figure; rename it"],
    ["s *", "settings, save as a favourite"],
  ],
  Source: [
    ["m", "go to the line with the highest value"],
    ["j k", "go to the next lower or higher value"],
    ["Ctrl+F", "search the text"],
  ],
};

export function showHelp(): void {
  const sections = Object.entries(KEYS).map(([heading, keys]) => {
    const items = keys.flatMap(([names, action]) => [
      h("dt", {}, ...names.split(" ").map((name) => h("kbd", {}, name))),
      h("dd", {}, action),
    ]);
    return h("section", {}, h("h3", {}, heading), h("dl", {}, ...items));
  });
  openDialog("Keys", ...sections);
}
