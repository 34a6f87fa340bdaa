// Favourites: figures saved without their runs or zoom, so that they apply to any run.

import { call } from "./api";
import { attempt, field, h, icon, iconButton, openDialog } from "./dom";
import { portable } from "./export-menu";
import type { Store, Tab } from "./store";
import type { Favourite, Figure } from "./types";
import { resetZoom } from "./zoom";

/** The figure's first run becomes the current one, and its others the other loaded runs. */
export function applied(store: Store, figure: Figure): Figure {
  const { run: current } = store.state;
  const runs = [current, ...store.runs.map((run) => run.id).filter((id) => id !== current)];
  const copy = structuredClone(figure);
  for (const subplot of copy.subplots) subplot.run = runs[subplot.run ?? 0] ?? current;
  return copy;
}

export function askToSaveFavourite(store: Store, tab: Tab): void {
  const title = h("input", { value: tab.name, required: true, autofocus: true });
  const description = h("textarea", { rows: 3 });
  const submit = h("button", { className: "primary" });
  const labelSubmit = () => {
    const taken = store.session.favourites.some((other) => !other.imported && other.title === title.value.trim());
    submit.textContent = taken ? "Replace" : "Save";
  };
  title.oninput = labelSubmit;
  labelSubmit();

  const save = async () => {
    const figure = portable(tab.figure);
    resetZoom(figure);
    const session = await call("save-favourite", { title: title.value.trim(), description: description.value, figure });
    dialog.close();
    await store.setSession(session);
  };
  const form = h("form", {}, field("Title", title), field("Description", description), h("footer", {}, submit));
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt(save());
  };
  const dialog = openDialog("Save as a favourite", form);
  title.select();
}

export function favouriteEntry(store: Store, favourite: Favourite, open: (tab: Tab) => void): HTMLElement {
  const { title, description, imported } = favourite;
  const remove = async () => {
    if (confirm(`Delete the favourite "${title}"?`)) await store.setSession(await call("delete-favourite", { title }));
  };
  const onclick = () => open({ name: title, figure: applied(store, favourite.figure) });
  const note = imported ? `${description} (from AerialVision)` : description;
  return h(
    "li",
    {},
    h("button", { className: "entry", title: note, onclick }, icon("star"), h("b", {}, title), h("small", {}, note)),
    !imported && iconButton("close", `Delete ${title}`, () => attempt(remove())),
  );
}
