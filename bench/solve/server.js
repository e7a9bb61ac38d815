// A private llama-server on loopback, by default with one thread, so that its CPU time can be read and several can run side by side.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

export const MODELS = {
  smollm3: "HuggingFaceTB/SmolLM3-3B",
  granite: "ibm-granite/granite-3.3-2b-instruct",
  smollm2: "HuggingFaceTB/SmolLM2-1.7B-Instruct",
};
const CONTEXT_SIZE = 4096;

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

function cpuSecondsOf(pid) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 13);
  return (Number(user) + Number(system)) / 100;
}

export async function startServer({ program, weights, parallel, threads = 1, unified = false }) {
  const port = await freePort();
  const flags = `--host 127.0.0.1 --port ${port} --offline --jinja --reasoning off -t ${threads} -fa on --cache-ram 2048`;
  const slots = `-np ${parallel} -c ${parallel * CONTEXT_SIZE} --${unified ? "" : "no-"}kv-unified --timeout 3600`;
  const server = spawn(program, ["-m", weights, ...`${flags} ${slots}`.split(" ")], { stdio: "ignore" });
  process.on("exit", () => server.kill("SIGKILL"));
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
  const url = `http://127.0.0.1:${port}`;
  while (!(await fetch(`${url}/health`).catch(() => undefined))?.ok) {
    if (server.exitCode !== null) throw new Error(`${program} ended with code ${server.exitCode}.`);
    await sleep(250);
  }
  return { url, seconds: () => cpuSecondsOf(server.pid), stop: () => server.kill("SIGKILL") };
}
