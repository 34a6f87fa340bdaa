// Calls to the server. The page's own path holds the token, so relative addresses carry it.

import type {
  Comparison,
  Contents,
  Directory,
  Drawing,
  Favourite,
  Figure,
  Probe,
  Session,
  SourcePage,
  Summary,
} from "./types";

interface Calls {
  session: [Record<string, never>, Session];
  open: [{ path: string }, Session];
  close: [{ run: number }, Session];
  refresh: [{ run: number }, Session];
  browse: [{ path: string }, Directory];
  "save-favourite": [Favourite, Session];
  "delete-favourite": [{ title: string }, Session];
  contents: [{ run: number }, Contents];
  summary: [{ run: number }, Summary];
  source: [{ figure: Figure }, SourcePage];
  compare: [{ a: number; b: number; by: string }, Comparison];
  probe: [{ figure: Figure; x: number; y: number }, Probe];
}

async function post(name: string, request: unknown): Promise<Response> {
  const response = await fetch(`api/${name}`, { method: "POST", body: JSON.stringify(request) }).catch(() => {
    throw new Error("memlens view is no longer running. Start it again and open the address that it prints.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export async function call<Name extends keyof Calls>(name: Name, request: Calls[Name][0]): Promise<Calls[Name][1]> {
  return (await (await post(name, request)).json()) as Calls[Name][1];
}

/** The reply is a line of JSON and then a PNG. */
export async function drawFigure(figure: Figure, density: number): Promise<Drawing & { image: Blob }> {
  const bytes = new Uint8Array(await (await post("draw", { figure, density })).arrayBuffer());
  const end = bytes.indexOf("\n".charCodeAt(0));
  const drawing = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end))) as Drawing;
  return { ...drawing, image: new Blob([bytes.subarray(end + 1)], { type: "image/png" }) };
}

export async function exportFigure(figure: Figure, format: string): Promise<Blob> {
  return (await post("export", { figure, format })).blob();
}

/**
 * Wraps a task so that one runs at a time, and calls made meanwhile become a single further run. Gestures then go as
 * fast as the server and the connection allow, with no queue to work off afterwards.
 */
export function coalesced(task: () => Promise<void>, onError: (error: unknown) => void): () => void {
  let running = false;
  let wanted = false;
  const run = async () => {
    running = true;
    while (wanted) {
      wanted = false;
      await task().catch(onError);
    }
    running = false;
  };
  return () => {
    wanted = true;
    if (!running) void run();
  };
}
