// The output of a job whose results go to a Redis stream, or whose records come from one.
import { open } from "node:fs/promises";
import { extname } from "node:path";
import { invalidOption } from "../../core/options.ts";
import type { Result } from "../../core/result.ts";
import { addressOf } from "../../jobs/redis/address.ts";
import { openSink } from "../../jobs/redis/sink.ts";
import { checkDestination, unwritable } from "../../records/destination.ts";
import { jsonText, type Output } from "../../records/write.ts";
import { screen } from "./screen.ts";

const WHOLE_FILES = [".json", ".csv", ".tsv", ".xlsx", ".xls", ".ods"];
const NEWLINE = 10;

/** The connection is tried at once, so that a wrong address costs no model call. */
export async function streamOutput(url: string, source: string | undefined): Promise<Output> {
  if (source !== undefined && addressOf(source).name === addressOf(url).name)
    throw invalidOption("--out names the stream that is read, so results would come back as records. Name another.");
  const sink = openSink(url, { notify: (text) => screen.notice({ text }) });
  await sink.check();
  return { write: async (row) => void (await sink.write(row as unknown as Result)), close: sink.close };
}

/** An acknowledged entry is not read again. So a row is out before its write resolves, and a file is only added to. */
export async function appendingOutput(path: string | undefined, protect: readonly string[]): Promise<Output> {
  const failed = (cause: unknown): never => {
    throw unwritable(path ?? "Standard output", cause);
  };
  if (path === undefined) {
    const print = (text: string): Promise<void> =>
      new Promise((done, fail) => process.stdout.write(text, (error) => (error ? fail(error) : done())));
    return { write: (row) => print(`${jsonText(row)}\n`).catch(failed), close: async () => {} };
  }
  if (WHOLE_FILES.includes(extname(path).toLowerCase()))
    throw invalidOption(`A stream's results are added to ${path} as they come, so it must be JSON Lines. Use .jsonl.`);
  await checkDestination(path, protect);
  const file = await open(path, "a+").catch(failed);
  const stats = await file.stat();
  // A crash may have cut the last line short.
  if (stats.size > 0 && (await file.read(Buffer.alloc(1), 0, 1, stats.size - 1)).buffer[0] !== NEWLINE)
    await file.appendFile("\n").catch(failed);
  return {
    async write(row) {
      await file.appendFile(`${jsonText(row)}\n`).catch(failed);
      if (stats.isFile()) await file.datasync().catch(failed);
    },
    close: () => file.close(),
  };
}
