import { call, coalesced } from "./api";
import { fill, h, showError } from "./dom";
import { type Store, type View, Watch } from "./store";
import { summaryPage } from "./summary";
import type { OpenLine } from "./table";

export class SummaryView implements View {
  readonly element = h("div", { className: "page" });
  private readonly watch = new Watch();

  constructor(private readonly store: Store) {}

  render(): void {
    if (this.watch.differs(this.store.state.run, this.store.dataVersion)) this.load();
  }

  private readonly load = coalesced(async () => {
    const { store } = this;
    const summary = await call("summary", { run: store.state.run });
    const open: OpenLine = (file, line) =>
      store.update({ view: "source", source: { ...store.state.source, file, line } });
    fill(this.element, summaryPage(summary, [], open));
  }, showError);
}
