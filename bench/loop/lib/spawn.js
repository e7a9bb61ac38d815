// Child processes: telemetry off, no inherited keys, JSON lines back on stdout.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("..", import.meta.url));
const env = {
  PATH: process.env.PATH,
  NODE_ENV: "production",
  DO_NOT_TRACK: "1",
  OTEL_SDK_DISABLED: "true",
  MASTRA_TELEMETRY_DISABLED: "1",
  MASTRA_OFFLINE: "1",
  MASTRA_AUTO_REFRESH_PROVIDERS: "false",
  OPENAI_AGENTS_DISABLE_TRACING: "1",
  LANGSMITH_TRACING: "false",
  LANGCHAIN_TRACING_V2: "false",
};

/** `done` gives the merge of all the job's lines, so a job that is killed keeps its progress. */
export function start(file, options, limitS, onLine) {
  const child = spawn(process.execPath, ["--max-old-space-size=8192", file, JSON.stringify(options)], {
    cwd: root,
    env,
  });
  const result = {};
  let stderr = "";
  child.stderr.on("data", (d) => (stderr = (stderr + d).slice(-1500)));
  createInterface({ input: child.stdout }).on("line", (line) => {
    if (!line.startsWith("@")) return;
    Object.assign(result, JSON.parse(line.slice(1)));
    onLine?.(result, child);
  });
  const timer =
    limitS &&
    setTimeout(() => {
      result.timedOutS = limitS;
      child.kill("SIGKILL");
    }, limitS * 1000);
  const done = once(child, "close").then(([code, signal]) => {
    clearTimeout(timer);
    return code || (signal && !child.killed) ? { ...result, crashed: stderr.replaceAll(root, "") } : result;
  });
  return { child, done };
}
export const job = (name, ...rest) => start(`jobs/${name}.js`, ...rest).done;

export const startMock = () =>
  new Promise((resolve) =>
    start("mock-server.js", {}, 0, ({ port }, child) => {
      process.on("exit", () => child.kill());
      resolve(`http://127.0.0.1:${port}`);
    }),
  );
