// Usage: node bench/viewer/viewer_speed.mjs RUN, on the run of 132 rows x 2M samples that series_speed writes.
//
// Times what a user waits for, in Chromium: from starting `memlens view` to the first plot on the screen, and from each
// turn of the wheel to the frame that shows the zoomed plot, all the way down to single samples.

import { launchBrowser, startViewer } from "../../web/tests/browser.js";

const SCREENS = [
  { viewport: { width: 1920, height: 1080 }, deviceScaleFactor: 1 },
  { viewport: { width: 1440, height: 900 }, deviceScaleFactor: 2 },
];
const STARTS = 5;
const ZOOM_STEPS = 22;
/** Each step shows three fifths of the range before it. */
const WHEEL_PIXELS = -255;

/**
 * Runs in the page: turns the wheel, if asked to, and gives the milliseconds until a new image has been painted.
 * @param {number} wheel
 * @returns {Promise<number>}
 */
async function untilPainted(wheel) {
  const start = performance.now();
  const at = { clientX: innerWidth / 2, clientY: innerHeight / 2 };
  if (wheel) document.querySelector(".sheet")?.dispatchEvent(new WheelEvent("wheel", { deltaY: wheel, ...at }));
  // The figure is marked busy from the event until its new image is in place.
  do await new Promise(requestAnimationFrame);
  while (!document.querySelector(".time-view .figure[aria-busy=false]"));
  // Animation callbacks run before their frame is painted, and a timeout set in one runs after it.
  await new Promise((resolve) => setTimeout(resolve));
  return performance.now() - start;
}

/**
 * @param {string} label
 * @param {number[]} times
 * @returns {void}
 */
function report(label, times) {
  const sorted = times.toSorted((a, b) => a - b).map(Math.round);
  console.log(`${label}: median ${sorted[sorted.length >> 1]} ms, slowest ${sorted.at(-1)} ms, of ${times.length}`);
}

const browser = await launchBrowser();
for (const { viewport, deviceScaleFactor } of SCREENS) {
  const firsts = [];
  const zooms = [];
  for (let round = 0; round < STARTS; round++) {
    const page = await browser.newPage({ viewport, deviceScaleFactor });
    const start = performance.now();
    const viewer = await startViewer([process.argv[2]]);
    await page.goto(viewer.url);
    await page.evaluate(untilPainted, 0);
    firsts.push(performance.now() - start);
    for (let step = 0; step < ZOOM_STEPS; step++) zooms.push(await page.evaluate(untilPainted, WHEEL_PIXELS));
    await page.close();
    await viewer.stop();
  }
  const screen = `${viewport.width} x ${viewport.height} at ${deviceScaleFactor}x`;
  report(`${screen}, first plot`, firsts);
  report(`${screen}, zoom`, zooms);
}
await browser.close();
