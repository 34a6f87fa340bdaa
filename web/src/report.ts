// The script of `memlens report --format html`: the summary page, from data that the file itself holds.

import { h } from "./dom";
import { summaryPage } from "./summary";
import type { Summary } from "./types";

interface Report {
  summary: Summary;
  figures: { title: string; image: string }[];
}

const report = JSON.parse(document.getElementById("report")?.textContent ?? "") as Report;
const figures = report.figures.map(({ title, image }) =>
  h("section", {}, h("h2", {}, title), h("img", { src: image, alt: title })),
);
document.title = `${report.summary.name} · memlens`;
document.body.append(summaryPage(report.summary, figures));
