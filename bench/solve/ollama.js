// A private Ollama on loopback, with one thread, so that its CPU time can be read and several can run side by side.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export const CONTEXT_SIZE = 4096;
/** The same weights twice: with the Modelfile's template, which has tools, and with the model's own, which has none. */
export const MODELS = { modelfile: "smol", own: "smol-own" };

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** For a small CPU: quicker kernels, and the engine whose slots share a prompt's start. */
function quickSettings(cache) {
  const library = join(cache, "kernels.so");
  const flags = "-O3 -ffast-math -mavx2 -mfma -mf16c -fno-strict-aliasing -shared -fPIC".split(" ");
  if (!existsSync(library))
    execFileSync("cc", [...flags, join(import.meta.dirname, "kernels.c"), "-o", library, "-ldl", "-lm"]);
  return {
    LD_PRELOAD: library,
    OLLAMA_NEW_ENGINE: "1",
    OLLAMA_MULTIUSER_CACHE: "1",
    OLLAMA_FLASH_ATTENTION: "1",
    GLIBC_TUNABLES: "glibc.malloc.hugetlb=1",
  };
}

function statusOf(pid) {
  try {
    return readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").map(Number);
  } catch {
    return [];
  }
}

/** The user and system time of a process and its children. */
function cpuSecondsOf(pid) {
  const children = readdirSync("/proc")
    .filter(Number)
    .map(statusOf)
    .filter((status) => status[1] === pid);
  return [statusOf(pid), ...children]
    .flatMap((status) => status.slice(11, 15))
    .reduce((sum, ticks) => sum + ticks / 100, 0);
}

export async function startOllama({ weights, cache, parallel, quick }) {
  mkdirSync(cache, { recursive: true });
  const host = `127.0.0.1:${await freePort()}`;
  const env = { ...process.env, OLLAMA_HOST: host, OLLAMA_NO_CLOUD: "1", OLLAMA_MODELS: join(cache, "models") };
  const serving = { OLLAMA_NUM_PARALLEL: String(parallel), OLLAMA_KEEP_ALIVE: "-1", OLLAMA_NOPRUNE: "1" };
  const server = spawn("ollama", ["serve"], {
    env: { ...env, ...serving, ...(quick && quickSettings(cache)) },
    stdio: "ignore",
  });
  await once(server, "spawn");
  process.on("exit", () => server.kill());
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));

  const url = `http://${host}`;
  const post = (path, body) => fetch(url + path, { method: "POST", body: JSON.stringify(body) });
  while (!(await fetch(url).catch(() => false))) await sleep(200);

  const modelfile = readFileSync(join(import.meta.dirname, "Modelfile"), "utf8").replace("./model.gguf", weights);
  const files = { [MODELS.modelfile]: modelfile, [MODELS.own]: modelfile.split("TEMPLATE")[0] };
  for (const [model, text] of Object.entries(files)) {
    if ((await post("/api/show", { model })).ok) continue;
    writeFileSync(join(cache, model), `${text}\nPARAMETER num_thread 1\n`);
    execFileSync("ollama", ["create", model, "-f", join(cache, model)], { env, stdio: "ignore" });
  }
  await post("/api/generate", { model: MODELS.modelfile, prompt: "Hello", stream: false, options: { num_predict: 1 } });

  const seconds = process.platform === "linux" ? () => cpuSecondsOf(server.pid) : () => performance.now() / 1000;
  return { url, seconds };
}
