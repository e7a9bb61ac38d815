import { median } from "../loop/lib/stats.js";
import { NAMES, rowsOf, table } from "./rows.js";

const MEASURES = [
  { name: "CPU a step, in process, 10 steps", suite: "inproc", is: 10, unit: "ms" },
  { name: "CPU a step, in process, 1,000 steps", suite: "inproc", is: 1000, unit: "ms" },
  { name: "CPU a step, over HTTP", suite: "http", is: "json", unit: "ms" },
  { name: "CPU a step, over HTTP, streaming", suite: "http", is: "sse", unit: "ms" },
  { name: "CPU, 1,000 runs at once", suite: "concurrent", unit: "s", scale: 0.001 },
  { name: "Memory, 1,000 runs at once", suite: "concurrent", field: "rssMB", unit: "MB" },
  { name: "CPU a step, on SQLite", suite: "durable", is: 1000, unit: "ms" },
  { name: "Stored after 1,000 steps", suite: "durable", is: 1000, field: "storedMB", unit: "MB" },
  { name: "Import, with zod", suite: "import", field: "wall", unit: "ms" },
];

const shown = (value) => (value === undefined ? "" : String(Number(value.toPrecision(3))));

/** The median of each contender that finished. */
function mediansOf({ suite, is, field = "cpu", scale = 1 }) {
  const rows = rowsOf(suite).filter((row) => row.case === is && !row.crashed && !row.timedOutS);
  const groups = [...Map.groupBy(rows, ({ peer }) => peer)];
  return new Map(groups.map(([peer, some]) => [peer, median(some.map((row) => row[field])) * scale]));
}

export function costRatios() {
  return MEASURES.map((measure) => {
    const medians = mediansOf(measure);
    const peers = [...medians].filter(([peer]) => peer !== "treadle" && peer !== "floor-http");
    const [peer, best] = peers.sort((a, b) => a[1] - b[1])[0];
    return { ...measure, peer, best, ours: medians.get("treadle"), ratio: medians.get("treadle") / best };
  });
}

export function costTable() {
  const rows = costRatios().map(({ name, unit, ours, peer, best, ratio }) => [
    name,
    `${shown(ours)} ${unit}`,
    `${shown(best)} ${unit} (${NAMES[peer]})`,
    `**${ratio.toFixed(2)}**`,
  ]);
  const [short, long] = [100, 10_000].map((is) => mediansOf({ suite: "inproc", is }).get("treadle"));
  const growth = `A step of Treadle's takes ${shown(short)} ms in runs of 100 steps, and ${shown(long)} ms in runs of 10,000.`;
  return `${table([["Measure", "Treadle", "The best peer", "Ratio"], ...rows])}\n\n${growth}`;
}

export function peerTable() {
  const others = Object.keys(NAMES).filter((peer) => peer !== "treadle");
  const rows = MEASURES.map((measure) => [
    `${measure.name} (${measure.unit})`,
    ...others.map((peer) => shown(mediansOf(measure).get(peer))),
  ]);
  return table([["Measure", ...others.map((peer) => NAMES[peer])], ...rows]);
}

/** The tools that a run which recovers has started by its end, where that is not free. */
const STARTED = {
  "truncated-json": [],
  "call-as-text": ["a"],
  "duplicate-ids": ["a", "b"],
  "id-reused-later": ["a", "b"],
};

function outcomeOf(name, { answer, error, hungS, crashed, started = [] }) {
  if (hungS) return "hangs";
  if (crashed) return "crashes";
  if (error) return /^\w+ \((\w+)\):/.test(error) ? `\`${/\((\w+)\)/.exec(error)[1]}\`` : "throws";
  if (answer === "mock gave up") return "never stops";
  const ranRight = String(STARTED[name] ?? started) === String(started.toSorted());
  return answer === "done" && ranRight ? "recovers" : "**wrong, silently**";
}

export function stressTable() {
  const rows = rowsOf("stress");
  const peers = Object.keys(NAMES).filter((peer) => rows.some((row) => row.peer === peer));
  const cases = [...Map.groupBy(rows, (row) => row.case.split(" ")[0])].map(([name, some]) => [
    name,
    ...peers.map((peer) =>
      [...new Set(some.filter((row) => row.peer === peer).map((row) => outcomeOf(name, row)))].join("; "),
    ),
  ]);
  return table([["Case", ...peers.map((peer) => NAMES[peer])], ...cases]);
}
