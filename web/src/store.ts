// The page's state. `state` is what the user chose and lives in the URL; the rest is what the server has loaded.

import { call } from "./api";
import type { Combine, Contents, Figure, Range, RunEntry, Session } from "./types";

export type ViewName = "summary" | "time" | "source" | "compare";

export interface Tab {
  name: string;
  figure: Figure;
}

export interface SourceChoice {
  file?: string;
  metric?: string;
  combine?: Combine;
  per?: string;
  per_combine?: Combine;
  graph?: "assembly";
  line?: number;
}

export interface CompareChoice {
  a?: number;
  b?: number;
  by?: string;
  metric?: string;
}

export interface State {
  view?: ViewName;
  run: number;
  tab: number;
  tabs: Tab[];
  selection?: Range & { unit: string };
  source: SourceChoice;
  compare: CompareChoice;
}

/** Browsers limit how often a page may change its URL. */
const URL_DELAY_MS = 150;

function stateFromUrl(): State {
  const initial: State = { run: 0, tab: 0, tabs: [], source: {}, compare: {} };
  try {
    const saved = { ...initial, ...(JSON.parse(decodeURIComponent(location.hash.slice(1))) as Partial<State>) };
    return saved.tabs.every((tab) => Array.isArray(tab.figure.subplots)) ? saved : initial;
  } catch {
    return initial;
  }
}

export class Store {
  state = stateFromUrl();
  session: Session = { runs: [], recent: [], favourites: [], colormaps: [], follow: false };
  theme = localStorage.getItem("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  private readonly loaded = new Map<number, { version: number; contents: Contents }>();
  private readonly listeners: (() => void)[] = [];
  private urlTimer = 0;

  constructor() {
    addEventListener("hashchange", () => {
      this.state = stateFromUrl();
      this.changed();
    });
  }

  subscribe(listener: () => void): void {
    this.listeners.push(listener);
  }

  /** Call after any change. Views compare what they show with the state, and redo only what differs. */
  changed(): void {
    clearTimeout(this.urlTimer);
    this.urlTimer = setTimeout(() => {
      history.replaceState(null, "", `#${encodeURIComponent(JSON.stringify(this.state))}`);
    }, URL_DELAY_MS);
    for (const listener of this.listeners) listener();
  }

  update(change: Partial<State>): void {
    Object.assign(this.state, change);
    this.changed();
  }

  toggleTheme(): void {
    this.theme = this.theme === "dark" ? "light" : "dark";
    localStorage.setItem("theme", this.theme);
    this.changed();
  }

  /** The runs that can be shown. One that is being refreshed stays among them. */
  get runs(): RunEntry[] {
    return this.session.runs.filter((run) => this.loaded.has(run.id));
  }

  /** Changes whenever any run's data does. */
  get dataVersion(): string {
    return [...this.loaded].map(([id, { version }]) => `${id}:${version}`).join();
  }

  contents(run = this.state.run): Contents | undefined {
    return this.loaded.get(run)?.contents;
  }

  async setSession(session: Session): Promise<void> {
    this.session = session;
    // A large run takes a moment to index, and the page says so meanwhile.
    if (this.loaded.size === 0) this.changed();
    for (const run of session.runs) {
      const { id, version } = run;
      if (version === 0 || this.loaded.get(id)?.version === version) continue;
      // One damaged run must not keep the others from showing.
      await call("contents", { run: id }).then(
        (contents) => this.loaded.set(id, { version, contents }),
        (error: Error) => Object.assign(run, { status: "failed", error: error.message, version: 0 }),
      );
    }
    const { runs } = this.session;
    for (const id of this.loaded.keys()) if (!runs.some((run) => run.id === id)) this.loaded.delete(id);
    const current = runs.find((run) => run.id === this.state.run);
    if (!current || (current.status === "failed" && current.version === 0)) this.state.run = this.runs[0]?.id ?? 0;
    this.changed();
  }
}

/** Remembers a value, and tells whether it differs from the last one: the test for "must this part be redone?". */
export class Watch {
  private last?: string;

  differs(...values: unknown[]): boolean {
    const key = JSON.stringify(values);
    const differs = key !== this.last;
    this.last = key;
    return differs;
  }
}

export interface View {
  readonly element: HTMLElement;
  /** Brings the view in line with the store. Called only while it is shown. */
  render(): void;
  /** Returns true if the key meant something. */
  onKey?(event: KeyboardEvent): boolean;
}
