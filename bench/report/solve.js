import { mean, NAMES, rowsOf, table } from "./rows.js";

const TASKS = { tickets: "Tickets", gsm8k: "GSM8K", bfcl: "BFCL" };
const VARIANTS = {
  "-two-pass": ", second pass",
  "-tuned": ", tuned",
  "-v1": ", through /v1",
  "@own": ", model's own template",
};
const Z = 1.96;

const percent = (share) => Math.round(share * 100);

function nameOf(setup) {
  const variant = Object.keys(VARIANTS).find((ending) => setup.endsWith(ending)) ?? "";
  return NAMES[setup.slice(0, setup.length - variant.length)] + (VARIANTS[variant] ?? "");
}

function wilson(share, count) {
  const weight = (Z * Z) / count;
  const half = Z * Math.sqrt((share * (1 - share)) / count + weight / (4 * count));
  return [-half, half].map((side) => Math.max(0, (share + weight / 2 + side) / (1 + weight)));
}

/** The set-ups that have rows of every task, best first. The tasks weigh the same. */
export function solveMeans() {
  const setups = [...Map.groupBy(rowsOf("solve"), ({ setup }) => setup)].flatMap(([setup, rows]) => {
    const tasks = Object.keys(TASKS).map((name) => rows.filter(({ task }) => task === name));
    if (tasks.some((some) => some.length === 0)) return [];
    const over = (value) => mean(tasks.map((some) => mean(some.map(value))));
    const shares = tasks.map((some) => mean(some.map(({ right }) => right)));
    const variance = mean(shares.map((share, task) => (share * (1 - share)) / tasks[task].length)) / tasks.length;
    return {
      setup,
      name: nameOf(setup),
      rows,
      tasks,
      shares,
      over,
      score: mean(shares),
      margin: Z * Math.sqrt(variance),
    };
  });
  return setups.sort((a, b) => b.score - a.score);
}

export function solveTables() {
  const setups = solveMeans();
  const cell = (some, share) =>
    `${Math.round(share * some.length)} of ${some.length} (${wilson(share, some.length).map(percent).join("–")}%)`;
  const right = setups.map(({ name, tasks, shares, score, margin }) => [
    name,
    ...tasks.map((some, task) => cell(some, shares[task])),
    `**${percent(score)}%** ± ${percent(margin)}`,
  ]);
  const spent = setups.map(({ name, rows, over }) => [
    name,
    `${rows.filter(({ usable }) => !usable).length} of ${rows.length}`,
    over(({ requests }) => requests).toFixed(1),
    Math.round(over(({ inputTokens }) => inputTokens)),
    Math.round(over(({ outputTokens }) => outputTokens)),
    over(({ seconds }) => seconds).toFixed(1),
  ]);
  return [
    table([["Right answers", ...Object.values(TASKS), "Mean"], ...right]),
    table([["For each row", "No usable result", "Requests", "Tokens in", "Tokens out", "Seconds"], ...spent]),
  ];
}
