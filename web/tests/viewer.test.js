// The viewer as a user drives it, on a real simulation. Expected values come from a separate reader of its files.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";
import { gunzipSync, gzipSync } from "node:zlib";

import { drawnAfter, launchBrowser, MEMLENS, ROOT, scratchFolder, startViewer } from "./browser.js";

const SAMPLE = join(ROOT, "tests/formats/samples/histo");
const EXPECTED = JSON.parse(readFileSync(join(SAMPLE, "expected.json"), "utf8"));

let browser;
before(async () => (browser = await launchBrowser()));
after(() => browser.close());

/** A page that fails the test if it throws, or asks for anything from elsewhere than `origin`. */
async function newPage(context, origin, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, ...options });
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => {
    if (![origin, "data:", "blob:"].some((start) => request.url().startsWith(start))) faults.push(request.url());
  });
  context.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  return page;
}

async function openViewer(context, args = [SAMPLE]) {
  const viewer = await startViewer(args);
  context.after(viewer.stop);
  const page = await newPage(context, viewer.url);
  const overview = await drawnAfter(page, () => page.goto(viewer.url));
  return { page, viewer, overview };
}

const titles = (drawing) => drawing.panels.map((panel) => panel.title);
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

async function plot(page, metric) {
  await page.getByLabel("Search metrics").fill(metric);
  return drawnAfter(page, () => page.keyboard.press("Enter"));
}

/** The point on the screen at which a panel shows `x`. */
async function pointOf(page, panel, x) {
  const sheet = await page.locator(".sheet:visible").boundingBox();
  const fraction = (x - panel.x.min) / (panel.x.max - panel.x.min);
  return [sheet.x + panel.left + fraction * panel.width, sheet.y + panel.top + panel.height / 2];
}

async function drag(page, panel, from, to) {
  await page.mouse.move(...(await pointOf(page, panel, from)));
  await page.mouse.down();
  await page.mouse.move(...(await pointOf(page, panel, to)), { steps: 3 });
  await page.mouse.up();
}

function assertShows(drawing, min, max) {
  const cyclesInAPixel = 10;
  for (const { x } of drawing.panels)
    assert.ok(Math.abs(x.min - min) < cyclesInAPixel && Math.abs(x.max - max) < cyclesInAPixel, JSON.stringify(x));
}

async function exported(page, format) {
  await page.locator("summary:visible", { hasText: "Export" }).click();
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, format)]);
  return readFileSync(await download.path());
}

test("plot three metrics, zoom, save a favourite, export, and find the line with the most latency", async (context) => {
  const { page, overview } = await openViewer(context);
  assert.ok(titles(overview).includes("IPC"));
  const end = overview.panels[0].x.max;

  await press(page, "New figure");
  await plot(page, "IPC");
  await plot(page, "shaderInsn");
  const three = await plot(page, "averagemflatency");
  assert.deepEqual(titles(three), ["IPC", "shaderInsn, dy/dx", "averagemflatency"]);
  assert.deepEqual(
    three.panels.map((panel) => panel.type),
    ["line", "heatmap", "line"],
  );

  const table = (await exported(page, "CSV")).toString().split("\n");
  const latencies = table
    .filter((line) => line.startsWith("averagemflatency"))
    .map((line) => Number(line.split(",").pop()));
  assert.equal(
    latencies.reduce((sum, value) => sum + value),
    EXPECTED.scalar.averagemflatency.sum,
  );
  await page.mouse.move(...(await pointOf(page, three.panels[2], end - 50)));
  const reading = page.getByRole("tooltip").locator(".hovered b");
  assert.equal(await reading.textContent(), String(EXPECTED.scalar.averagemflatency.last));

  assertShows(await drawnAfter(page, () => drag(page, three.panels[1], 2000, 4000)), 2000, 4000);
  assertShows(await drawnAfter(page, () => press(page, "Home")), 0, end);
  assertShows(await drawnAfter(page, () => press(page, "Back")), 2000, 4000);
  assertShows(await drawnAfter(page, () => press(page, "Forward")), 0, end);
  await page.mouse.move(...(await pointOf(page, three.panels[0], 3000)));
  const wheeled = await drawnAfter(page, () => page.mouse.wheel(0, -400));
  assert.ok(wheeled.panels[2].x.min > 1000 && wheeled.panels[2].x.max < end - 1000);

  assert.equal((await exported(page, "PNG")).subarray(1, 4).toString(), "PNG");
  assert.match((await exported(page, "SVG")).toString(), /<svg /);
  assert.match((await exported(page, "PDF")).toString("latin1"), /^%PDF/);

  await press(page, "Save favourite");
  await page.getByLabel("Title").fill("Memory, at a glance");
  await page.getByLabel("Description").fill("IPC <b>and</b> latency");
  await press(page, "Save");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await page.getByLabel("Search metrics").fill("glance");
  const favourite = await drawnAfter(page, () => page.getByText("IPC <b>and</b> latency").click());
  assert.deepEqual(titles(favourite), titles(three));
  assertShows(favourite, 0, end);

  await page.getByLabel("Values of new plots").selectOption("0");
  assert.equal(titles(await plot(page, "globalInsn")).at(-1), "globalInsn");

  const latency = EXPECTED.line_stats.columns.indexOf("latency");
  const lines = Object.entries(EXPECTED.line_stats.by_source_line).filter(([key]) => key.startsWith("1:"));
  const [worst] = lines.sort(([, a], [, b]) => b.sum[latency] - a.sum[latency])[0];
  const source = readFileSync(join(SAMPLE, "histo.cu"), "utf8").split("\n");
  await press(page, "Source");
  await page.getByLabel("Metric", { exact: true }).selectOption("latency");
  await press(page, "Highest line");
  const marked = page.getByRole("region", { name: "Source" }).locator(".marked");
  assert.equal(await marked.textContent(), source[Number(worst.slice(2)) - 1]);
  assert.ok((await page.getByRole("region", { name: "Assembly" }).locator(".marked").count()) > 0);
});

test("settings leave each other and the zoom alone, and the URL restores them all", async (context) => {
  const { page, viewer, overview } = await openViewer(context);
  await drawnAfter(page, () => drag(page, overview.panels[0], 1000, 3000));
  await drawnAfter(page, () => page.keyboard.press("s"));
  const [second, figure] = ["Subplot 2", "Figure"].map((name) => page.getByRole("region", { name, exact: true }));
  await second.getByText("Labels and scales").click();
  await second.getByLabel("Title", { exact: true }).fill("Cores");
  await second.getByLabel("Colour range max").fill("5");
  await figure.getByLabel("Font sizes tick").fill("14");
  await figure.getByLabel("Colour map", { exact: true }).selectOption("magma");
  await figure.getByLabel("Side margins left").fill("150");
  await figure.getByLabel("One scale across subplots").check();
  const slope = () => second.getByLabel("Values", { exact: true }).selectOption("0");
  const styled = await drawnAfter(page, slope, (drawing) => drawing.panels[1].derivative === 0);
  assertShows(styled, 1000, 3000);
  assert.deepEqual([styled.panels[1].title, styled.panels[1].left], ["Cores", 150]);

  await page.waitForURL(/derivative/);
  const other = await newPage(context, viewer.url);
  await drawnAfter(other, () => other.goto(page.url()));
  assert.ok((await drawnAfter(other, () => other.keyboard.press("s"))).image.equals(styled.image));

  await drawnAfter(page, () => press(page, "Home"));
  const description = JSON.parse(await exported(page, "Description for memlens plot"));
  assert.deepEqual([description.x, description.colormap, description.font.tick], [{}, "magma", 14]);
  assert.deepEqual(description.subplots[1].color, { max: 5 });
});

test("a selected range filters the source view, and the assembly leads back to its source", async (context) => {
  const { page, overview } = await openViewer(context);
  await page.keyboard.press("r");
  await drag(page, overview.panels[0], 10, 490);
  const [reply] = await Promise.all([page.waitForResponse(/api\/source/), press(page, "Show in source")]);
  const weight = (await reply.json()).assembly.values.reduce((sum, [, value]) => sum + value, 0);

  const log = gunzipSync(readFileSync(join(SAMPLE, "visualizer.log.gz"))).toString();
  const firstSample = log.slice(0, log.indexOf("CFLog00", 1)).match(/^CFLog.*/gm);
  const counts = firstSample.flatMap((line) =>
    line
      .trim()
      .split(/\s+/)
      .filter((_, at) => at > 0 && at % 2 === 0),
  );
  assert.equal(
    weight,
    counts.reduce((sum, count) => sum + Number(count), 0),
  );

  await page.getByRole("region", { name: "Assembly" }).locator(".cm-line", { hasText: "%tid.x" }).first().click();
  await page.getByRole("region", { name: "Source" }).locator(".marked", { hasText: "threadIdx.x" }).waitFor();
});

test("the plot grows with a running simulation", async (context) => {
  const samples = gunzipSync(readFileSync(join(SAMPLE, "visualizer.log.gz")))
    .toString()
    .split(/^(?=CFLog00)/m);
  const log = join(scratchFolder(), "gpgpusim_visualizer__now.log.gz");
  writeFileSync(log, gzipSync(samples.slice(0, 3).join("")));
  const { page, overview } = await openViewer(context, [log, "--follow"]);
  assertShows(overview, 0, 3 * EXPECTED.sample_interval);
  const grown = await drawnAfter(page, () => appendFileSync(log, gzipSync(samples.slice(3).join(""))));
  assertShows(grown, 0, EXPECTED.stitched_last_cycle);
});

test("the page shows the very pixels that it exports", async (context) => {
  const viewer = await startViewer([SAMPLE]);
  context.after(viewer.stop);
  const page = await newPage(context, viewer.url, { deviceScaleFactor: 2 });
  const shown = await drawnAfter(page, () => page.goto(viewer.url));
  // The two come from different PNG encoders, and the browser decodes both.
  const digest = (png) =>
    page.evaluate(async (base64) => {
      const bitmap = await createImageBitmap(new Blob([Uint8Array.from(atob(base64), (c) => c.charCodeAt(0))]));
      const canvas = new OffscreenCanvas(bitmap.width, bitmap.height).getContext("2d");
      canvas.drawImage(bitmap, 0, 0);
      const { data } = canvas.getImageData(0, 0, bitmap.width, bitmap.height);
      return new Uint8Array(await crypto.subtle.digest("SHA-256", data)).join();
    }, png.toString("base64"));
  assert.equal(await digest(shown.image), await digest(await exported(page, "PNG")));
});

test("a run added in the page is compared with the first, and can be removed", async (context) => {
  const folder = scratchFolder();
  writeFileSync(join(folder, "a.txt"), "200,,page-faults,1000,100.00,,\n");
  writeFileSync(join(folder, "b.txt"), "250,,page-faults,1000,100.00,,\n");
  const viewer = await startViewer([join(folder, "a.txt")]);
  context.after(viewer.stop);
  const page = await newPage(context, viewer.url);
  await page.goto(viewer.url);
  await press(page, "Compare");
  await press(page, "Files");
  await press(page, "b.txt");
  const row = page.getByRole("region", { name: "By metric" }).locator("tr", { hasText: "page-faults" });
  await row.waitFor();
  assert.deepEqual(await row.locator("td").allTextContents(), ["200", "250", "+50", "+25%"]);
  await press(page, "Remove b.txt");
  await page.getByText("Add a second run").waitFor();
});

test("the HTML report stands alone, sorts, and keeps names as text", async (context) => {
  const folder = scratchFolder();
  const name = "<img src=x onerror=alert(1)><!--<script>.mlens";

  execFileSync(MEMLENS, ["import", SAMPLE, "-o", name], { cwd: folder, stdio: "ignore" });
  writeFileSync(
    join(folder, "report.html"),
    execFileSync(MEMLENS, ["report", name, "--format", "html"], { cwd: folder }),
  );
  const url = pathToFileURL(join(folder, "report.html")).href;
  const page = await newPage(context, url);
  await page.goto(url);
  assert.equal(await page.getByRole("heading", { level: 1 }).textContent(), name);
  assert.ok(await page.getByAltText("Overview").evaluate((image) => image.decode().then(() => image.naturalWidth > 0)));

  const table = page.getByRole("region", { name: "By line" });
  const latencies = async () =>
    (await table.locator("tbody td:first-of-type").allTextContents()).map((text) => Number(text.replaceAll(",", "")));
  const all = Object.values(EXPECTED.line_stats.by_source_line).map(
    (line) => line.sum[EXPECTED.line_stats.columns.indexOf("latency")],
  );
  assert.equal((await latencies())[0], Math.max(...all));
  await table.getByRole("button", { name: "latency", exact: true }).dblclick();
  assert.equal((await latencies())[0], Math.min(...all));
});
