import { once } from "node:events";
import { setImmediate } from "node:timers/promises";
import { messageOf } from "../../core/errors.ts";

/** The index of a line, and that of the first match in it. */
type Hit = [line: number, column: number];

/** Finds a pattern in lines, ignoring case. */
interface Finder {
  find(lines: readonly string[], most: number, signal: AbortSignal): Promise<Hit[]>;
  close(): Promise<unknown>;
}

export function textFinder(text: string): Finder {
  const wanted = text.toLowerCase();
  return {
    async find(lines, most, signal) {
      // Files are loaded synchronously, so other work gets its turn here.
      await setImmediate(undefined, { signal });
      const hits: Hit[] = [];
      for (const [index, line] of lines.entries()) {
        const column = line.toLowerCase().indexOf(wanted);
        if (column >= 0 && hits.push([index, column]) === most) break;
      }
      return hits;
    },
    close: async () => {},
  };
}

/** Source text, so that it needs no file of its own in a bundled application. */
const WORKER = `
const { parentPort, workerData: pattern } = process.getBuiltinModule("node:worker_threads");
parentPort.on("message", ({ lines, most }) => {
  const hits = [];
  for (let index = 0; index < lines.length && hits.length < most; index++) {
    const column = lines[index].search(pattern);
    if (column >= 0) hits.push([index, column]);
  }
  parentPort.postMessage(hits);
});`;

/** A regular expression can take years over one line, so it runs in a thread that can be ended. */
export async function regexFinder(source: string): Promise<Finder> {
  const pattern = compile(source);
  const { Worker } = await import("node:worker_threads");
  const worker = new Worker(WORKER, { eval: true, workerData: pattern, execArgv: [] });
  const failed = new Promise<never>((_, reject) => worker.on("error", reject));
  failed.catch(() => {});
  return {
    async find(lines, most, signal) {
      worker.postMessage({ lines, most });
      const [hits] = await Promise.race([once(worker, "message", { signal }), failed]);
      return hits;
    },
    close: () => worker.terminate(),
  };
}

function compile(source: string): RegExp {
  try {
    return new RegExp(source.replace(/^\(\?i\)/, ""), "i");
  } catch (error) {
    throw new Error(`${messageOf(error)}. Mend it, or leave out "regex" to search for the text as it is.`);
  }
}
