// The dialog for adding, refreshing and removing runs.

import { call } from "./api";
import { attempt, button, fill, h, icon, iconButton, openDialog } from "./dom";
import { type Store, Watch } from "./store";
import type { RunEntry } from "./types";

export function runStatus(run: RunEntry): HTMLElement {
  if (run.status === "failed") return h("small", { className: "bad" }, run.error);
  if (run.status === "ready") return h("small", {}, run.path);
  return h("progress", { value: run.progress, ariaLabel: `Importing ${run.name}` });
}

export class FilesDialog {
  private readonly loaded = h("ul");
  private readonly recent = h("section");
  private readonly browser = h("section");
  private readonly watch = new Watch();

  constructor(private readonly store: Store) {
    store.subscribe(() => this.render());
  }

  open(): void {
    const loaded = h("section", {}, h("h3", {}, "Loaded"), this.loaded);
    openDialog("Files", h("div", { className: "files" }, loaded, this.browser, this.recent));
    attempt(this.browse(""));
  }

  private async add(path: string): Promise<void> {
    await this.store.setSession(await call("open", { path }));
  }

  private async remove(run: number): Promise<void> {
    const session = await call("close", { run });
    for (const { figure } of this.store.state.tabs)
      figure.subplots = figure.subplots.filter((subplot) => (subplot.run ?? 0) !== run);
    await this.store.setSession(session);
  }

  private async refresh(run: number): Promise<void> {
    await this.store.setSession(await call("refresh", { run }));
  }

  private render(): void {
    const { runs, recent } = this.store.session;
    if (!this.watch.differs(runs, recent)) return;
    const rows = runs.map((run) =>
      h(
        "li",
        {},
        h("div", { className: "entry" }, icon("file"), h("b", {}, run.name), runStatus(run)),
        iconButton("refresh", `Refresh ${run.name}`, () => attempt(this.refresh(run.id))),
        iconButton("close", `Remove ${run.name}`, () => attempt(this.remove(run.id))),
      ),
    );
    fill(this.loaded, ...rows);
    const others = recent.filter((path) => !runs.some((run) => run.path === path));
    const links = others.map((path) => this.link(path, false, () => this.add(path)));
    fill(this.recent, links.length > 0 && h("h3", {}, "Recent"), h("ul", {}, ...links));
  }

  private link(name: string, directory: boolean, action: () => Promise<void>): HTMLElement {
    const parts = [icon(directory ? "folder" : "file"), h("b", {}, name)];
    return h("li", {}, h("button", { className: "entry", onclick: () => attempt(action()) }, ...parts));
  }

  private async browse(wanted: string): Promise<void> {
    const { path, parent, entries } = await call("browse", { path: wanted });
    const links = entries.map((entry) =>
      this.link(entry.name, entry.directory, () => (entry.directory ? this.browse(entry.path) : this.add(entry.path))),
    );
    const addDirectory = path !== "" && button("Add this directory", () => attempt(this.add(path)), "plus");
    fill(
      this.browser,
      h("h3", {}, "Add"),
      h("div", { className: "location" }, h("small", {}, path || "The directories on the command line"), addDirectory),
      h(
        "ul",
        { className: "listing" },
        parent !== undefined && this.link("..", true, () => this.browse(parent)),
        ...links,
      ),
    );
  }
}
