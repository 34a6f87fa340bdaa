// Starts `memlens view` and a headless Chromium, for the tests and the benchmark.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

import { chromium } from "playwright-core";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const MEMLENS = join(process.env.MEMLENS_PREFIX ?? join(ROOT, "build"), "bin", "memlens");

function findChromium() {
  const candidates = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const found = process.env.CHROMIUM ?? candidates.find((path) => existsSync(path));
  if (!found) throw new Error("chromium is not on PATH; install it, or set CHROMIUM");
  return found;
}

export function launchBrowser() {
  return chromium.launch({ executablePath: findChromium(), args: ["--disable-gpu", "--disable-quic"] });
}

const scratch = mkdtempSync(join(tmpdir(), "memlens-test-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

export function scratchFolder() {
  return mkdtempSync(join(scratch, "folder-"));
}

/** The viewer gets a home of its own, so that it neither reads nor changes the user's favourites. */
export async function startViewer(args, home = scratchFolder()) {
  const env = { ...process.env, HOME: home, XDG_CONFIG_HOME: join(home, ".config") };
  const child = spawn(MEMLENS, ["view", "--no-browser", "--port", "0", ...args], { env });
  let messages = "";
  child.stderr.on("data", (text) => (messages += text));
  const ended = once(child, "close");
  const [url] = await Promise.race([
    once(createInterface(child.stdout), "line"),
    ended.then(() => Promise.reject(new Error(messages))),
  ]);
  const stop = async () => {
    child.kill("SIGINT");
    const [status] = await ended;
    if (status !== 0) throw new Error(`memlens view ended with ${status}: ${messages}`);
  };
  return { url, home, stop };
}

/** Does `action`, and returns the server's drawing once the page shows it and wants no other. */
export async function drawnAfter(page, action, accept = () => true) {
  let drawing;
  const reply = page.waitForResponse(async (response) => {
    if (!response.url().endsWith("api/draw") || !response.ok()) return false;
    const body = await response.body();
    const end = body.indexOf("\n");
    drawing = { ...JSON.parse(body.subarray(0, end)), image: body.subarray(end + 1) };
    return accept(drawing);
  });
  await action();
  await reply;
  await page.locator('.figure[aria-busy="false"]:visible').waitFor();
  return drawing;
}
