// Small helpers for building the page. Text always goes in as text nodes: names in a run file are untrusted.

export type Child = Node | string | false | null | undefined;

type Properties<Tag extends keyof HTMLElementTagNameMap> = Partial<
  Omit<HTMLElementTagNameMap[Tag], "style" | "innerHTML" | "outerHTML">
>;

function present(children: Child[]): (Node | string)[] {
  return children.filter((child): child is Node | string => Boolean(child));
}

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Properties<Tag> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...present(children));
  return element;
}

export function fill(parent: Element, ...children: Child[]): void {
  parent.replaceChildren(...present(children));
}

const ICONS = {
  home: "M2 8l6-5.5L14 8M3.8 6.8v6.7h8.4V6.8",
  back: "M13 8H3m4-4L3 8l4 4",
  forward: "M3 8h10M9 4l4 4-4 4",
  up: "M4 10l4-4 4 4",
  down: "M4 6l4 4 4-4",
  close: "M4 4l8 8m0-8l-8 8",
  plus: "M8 3v10M3 8h10",
  star: "M8 2l1.8 3.9 4.2.5-3.1 2.9.8 4.2L8 11.4l-3.7 2.1.8-4.2L2 6.4l4.2-.5z",
  save: "M8 2v8M5 7l3 3 3-3M3 13.5h10",
  sliders: "M2 5h12M2 11h12M5.5 3v4M10.5 9v4",
  folder: "M2 4h4l1.5 1.5H14V13H2z",
  file: "M4 2h5l3 3v9H4zM9 2v3h3",
  refresh: "M13 8a5 5 0 1 1-1.6-3.7M13 2.5v2.8h-2.8",
  theme: "M13.5 9.5A5.8 5.8 0 1 1 6.5 2.5a4.9 4.9 0 0 0 7 7z",
  help: "M5.7 5.7a2.3 2.3 0 1 1 3.3 2.1C8.3 8.2 8 8.7 8 9.6M8 12.4v.2",
  zoom: "M11 7a4 4 0 1 1-8 0 4 4 0 0 1 8 0zM10 10l4 4",
  pan: "M8 2v12M2 8h12M6 4l2-2 2 2M6 12l2 2 2-2M4 6L2 8l2 2M12 6l2 2-2 2",
  select: "M5.5 3h-2v10h2M10.5 3h2v10h-2M6.5 8h3",
  line: "M2 12l3.5-6 3 4L14 3.5",
  heatmap: "M2.5 3h11v10h-11zM2.5 8h11M6.2 3v10M9.8 3v10",
  stacked: "M3 13V7h4v6zM3 10h4M9 13V3h4v10zM9 7h4",
  scatter: "M4 11v.3M7 6v.3M9 10v.3M12.5 4v.3M12.5 8.5v.3",
  spans: "M2 4h7M5 8h9M3 12h3M9 12h4",
  ranking: "M3 4h11M3 8h7M3 12h3",
} as const;

export type Icon = keyof typeof ICONS;

export function icon(name: Icon): SVGElement {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", ICONS[name]);
  return svg;
}

export function button(label: string, onclick: () => void, picture?: Icon): HTMLButtonElement {
  return h("button", { type: "button", onclick }, picture && icon(picture), label);
}

export function iconButton(picture: Icon, label: string, onclick: () => void, key?: string): HTMLButtonElement {
  const title = key ? `${label} (${key})` : label;
  return h("button", { type: "button", className: "plain", ariaLabel: label, title, onclick }, icon(picture));
}

export type Choice = [value: string, label: string];

export function select(label: string, choices: Choice[], value: string, pick: (value: string) => void) {
  const options = choices.map(([value, text]) => h("option", { value }, text));
  const element = h("select", { ariaLabel: label }, ...options);
  element.value = value;
  element.onchange = () => pick(element.value);
  return element;
}

export function field(label: string, ...controls: Child[]): HTMLElement {
  return h("label", { className: "field" }, h("span", {}, label), ...controls);
}

/** Opens a modal dialog, which leaves the page when it closes. */
export function openDialog(title: string, ...content: Child[]): HTMLDialogElement {
  const close = iconButton("close", "Close", () => dialog.close());
  const dialog = h("dialog", { ariaLabel: title }, h("header", {}, h("h2", {}, title), close), ...content);
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function showError(error: unknown): void {
  const text = error instanceof Error ? error.message : String(error);
  document.querySelector(".toast")?.remove();
  const toast = h("div", { className: "toast", role: "alert" }, h("span", {}, text));
  toast.append(iconButton("close", "Dismiss", () => toast.remove()));
  (document.querySelector("dialog[open]") ?? document.body).append(toast);
}

/** Runs asynchronous work from an event handler, and shows its failure. */
export function attempt(work: Promise<unknown>): void {
  work.catch(showError);
}

export function download(name: string, content: Blob): void {
  const href = URL.createObjectURL(content);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href));
}
