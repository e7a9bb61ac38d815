// How the CLI's memory and time for each record grow with the file, on SQLite against an instant model.
// node bench/product/records.mjs [SMALL LARGE]
import { spawnSync } from "node:child_process";
import { appendFileSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const CLI = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const AGENT = `
  import { writeFileSync } from "node:fs";
  import { reactAgent } from "treadle";
  process.on("exit", () => writeFileSync("usage.json", JSON.stringify(process.resourceUsage())));
  const model = { name: "instant", generate: async () => ({ content: [{ type: "text", text: '{"score": 4}' }] }) };
  export default reactAgent({ model, prompt: "Score this: {text}", output: { score: "integer" } });`;

function measure(records) {
  const cwd = mkdtempSync(join(tmpdir(), "treadle-bench-"));
  writeFileSync(join(cwd, "agent.ts"), AGENT);
  writeFileSync(join(cwd, "in.csv"), "id,text\n");
  for (let from = 0; from < records; from += 10_000) {
    const rows = Array.from(
      { length: Math.min(10_000, records - from) },
      (_, n) => `${from + n},Review number ${from + n} says that it works.\n`,
    );
    appendFileSync(join(cwd, "in.csv"), rows.join(""));
  }
  const startedAt = performance.now();
  const args = [CLI, "run", "agent.ts", "in.csv", "--out", "out.jsonl", "--concurrency", "64"];
  const { status } = spawnSync(process.execPath, args, { cwd, stdio: "inherit" });
  const wallMs = performance.now() - startedAt;
  if (status !== 0) throw new Error(`The CLI exited with ${status}.`);
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(readFileSync(join(cwd, "usage.json"), "utf8"));
  const storedBytes = statSync(join(cwd, ".treadle/runs.db")).size / records;
  rmSync(cwd, { recursive: true });
  return {
    records,
    peakMB: maxRSS / 1024,
    msEach: wallMs / records,
    cpuMsEach: (userCPUTime + systemCPUTime) / 1000 / records,
    storedBytes,
  };
}

const [small, large] = [process.argv[2] ?? 100_000, process.argv[3] ?? 1_000_000].map((records) =>
  measure(Number(records)),
);
const ratios = Object.fromEntries(Object.keys(small).map((name) => [name, large[name] / small[name]]));
const rounded = (row) =>
  Object.fromEntries(Object.entries(row).map(([name, value]) => [name, Number(value.toFixed(3))]));
console.table({ small: rounded(small), large: rounded(large), ratio: rounded(ratios) });
