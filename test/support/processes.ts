import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

export const ROOT = fileURLToPath(new URL("../../", import.meta.url));
export const CLI = `${ROOT}dist/cli/main.js`;

/** What a script that runs outside the test process imports. */
export const BUILT = new URL("../../dist/index.js", import.meta.url).href;
export const BUILT_TESTING = new URL("../../dist/testing/index.js", import.meta.url).href;

export interface Finished {
  code: number | null;
  stdout: string;
  stderr: string;
  /** Standard output, as JSON Lines. */
  readonly rows: any[];
}

export interface Started {
  child: ChildProcessWithoutNullStreams;
  seen: { stdout: string; stderr: string };
  done: Promise<Finished>;
}

interface Options {
  cwd: string;
  env?: Record<string, string>;
  stdin?: string;
}

export function startNode(args: string[], { cwd, env, stdin }: Options): Started {
  const child = spawn(process.execPath, args, { cwd, env: { ...process.env, TREADLE_STORE: "", ...env } });
  onTestFinished(() => void child.kill("SIGKILL"));
  const seen = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => {
      seen[name] += text;
    });
  }
  child.stdin.on("error", () => {});
  if (stdin !== undefined) child.stdin.end(stdin);
  const done = new Promise<Finished>((resolve) =>
    child.on("close", (code) =>
      resolve({
        code,
        ...seen,
        get rows() {
          return seen.stdout.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
        },
      }),
    ),
  );
  return { child, seen, done };
}

export const startCli = (args: string[], options: Options): Started => startNode([CLI, ...args], options);
export const cli = (args: string[], options: Options): Promise<Finished> =>
  startCli(args, { stdin: "", ...options }).done;

/** Waits for something that another process or a background run brings about. */
export async function until<T>(find: () => T | Promise<T>): Promise<NonNullable<Exclude<T, false>>> {
  for (const deadline = Date.now() + 50_000; Date.now() < deadline; ) {
    const found = await find();
    if (found) return found as NonNullable<Exclude<T, false>>;
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
  throw new Error(`It never came about: ${find}`);
}
