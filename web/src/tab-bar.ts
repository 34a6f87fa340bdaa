// The named tabs of the time-lapse view, one for each figure.

import { fill, h, iconButton } from "./dom";
import { type Store, type Tab, Watch } from "./store";

export class TabBar {
  readonly element = h("div", { className: "tabs", role: "tablist", ariaLabel: "Figures" });
  private readonly watch = new Watch();
  private renaming = false;

  constructor(private readonly store: Store) {}

  open(tab: Tab): void {
    this.store.update({ tab: this.store.state.tabs.push(tab) - 1 });
  }

  openEmpty(): void {
    this.open({ name: `Figure ${this.store.state.tabs.length + 1}`, figure: { subplots: [] } });
  }

  /** Moves to a neighbouring tab, round the ends. */
  cycle(step: number): void {
    const { tab, tabs } = this.store.state;
    this.store.update({ tab: (tab + step + tabs.length) % tabs.length });
  }

  setRenaming(renaming: boolean): void {
    this.renaming = renaming;
    this.store.changed();
  }

  render(): void {
    const { tabs, tab: current } = this.store.state;
    const names = tabs.map((tab) => tab.name);
    if (!this.watch.differs(names, current, this.renaming)) return;
    const add = iconButton("plus", "New figure", () => this.openEmpty(), "n");
    fill(this.element, ...tabs.map((tab, index) => this.tab(tab, index)), add);
    this.element.querySelector("input")?.select();
  }

  private close(index: number): void {
    const { tabs, tab } = this.store.state;
    tabs.splice(index, 1);
    this.store.update({ tab: Math.max(index <= tab ? tab - 1 : tab, 0) });
  }

  private nameInput(tab: Tab): HTMLElement {
    const input = h("input", { value: tab.name, ariaLabel: "Tab name" });
    input.onkeydown = ({ key }) => {
      if (key === "Escape") input.value = tab.name;
      if (key === "Enter" || key === "Escape") input.blur();
    };
    input.onblur = () => {
      tab.name = input.value.trim() || tab.name;
      this.setRenaming(false);
    };
    return input;
  }

  private tab(tab: Tab, index: number): HTMLElement {
    const selected = index === this.store.state.tab;
    const name = h(
      "button",
      { role: "tab", ariaSelected: String(selected), title: "Double-click to rename" },
      tab.name,
    );
    name.onclick = () => this.store.update({ tab: index });
    name.ondblclick = () => this.setRenaming(true);
    return h(
      "div",
      { className: selected ? "tab selected" : "tab" },
      selected && this.renaming ? this.nameInput(tab) : name,
      iconButton("close", `Close ${tab.name}`, () => this.close(index)),
    );
  }
}
