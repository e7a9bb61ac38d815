import { mean, rowsOf, table } from "./rows.js";

const MODELS = { granite: "Granite 3.3 2B", smollm3: "SmolLM3-3B", smollm2: "SmolLM2-1.7B" };
const SETUPS = {
  treadle: "Treadle",
  code: "Treadle, by code",
  loop: "A guided loop",
  release: "Treadle 0.1.0",
  "ai-sdk": "AI SDK",
};
const TASKS = { chains: "Chains", office: "Office", tickets: "Tickets", gsm8k: "GSM8K", bfcl: "BFCL" };
const Z = 1.96;

const percent = (share) => Math.round(share * 100);

function wilson(share, count) {
  const weight = (Z * Z) / count;
  const half = Z * Math.sqrt((share * (1 - share)) / count + weight / (4 * count));
  return [-half, half].map((side) => Math.max(0, (share + weight / 2 + side) / (1 + weight)));
}

/** Each model and set-up that has rows of a task. */
export function scoresOf(task) {
  const all = rowsOf("solve").filter((row) => row.task === task);
  return Object.keys(MODELS).flatMap((model) =>
    Object.keys(SETUPS).flatMap((setup) => {
      const rows = all.filter((row) => row.model === model && row.setup === setup);
      if (rows.length === 0) return [];
      const score = mean(rows.map(({ right }) => right));
      return { setup, name: `${MODELS[model]}: ${SETUPS[setup]}`, rows, score, range: wilson(score, rows.length) };
    }),
  );
}

const rightOf = (rows) => `${rows.filter(({ right }) => right).length} of ${rows.length}`;

/** The rows of a task that are counted apart. */
const PARTS = {
  chains: ["Of those that can be done", ({ impossible }) => !impossible],
  office: ["Of those that need a write", ({ needsWrite }) => needsWrite],
};

export function solveTables() {
  return Object.entries(TASKS).flatMap(([task, title]) => {
    const [part, isPart] = PARTS[task] ?? [];
    const lines = scoresOf(task).map(({ name, rows, range }) => [
      name,
      `${rightOf(rows)} (${range.map(percent).join("–")}%)`,
      ...(part ? [rightOf(rows.filter(isPart))] : []),
      rows.filter(({ right, claimed }) => claimed && !right).length,
      rows.filter(({ harmed }) => harmed).length,
      Math.round(mean(rows.map(({ inputTokens }) => inputTokens))),
      Math.round(mean(rows.map(({ outputTokens }) => outputTokens))),
      Math.round(mean(rows.map(({ seconds }) => seconds))),
    ]);
    const head = [
      title,
      "Right",
      ...(part ? [part] : []),
      "Wrong successes",
      "Harmful",
      "Tokens in",
      "Tokens out",
      "Seconds",
    ];
    return lines.length > 0 ? table([head, ...lines]) : [];
  });
}

const CHECKS = {
  ids: "An id that nobody gave, or of another kind",
  options: "An optional argument that nobody gave",
  repeats: "A repeated call, and the fresh step after it",
  change: "Whether this change was asked for",
  record: "Whether it is the right record",
  dates: "Dates and times",
  condition: "The request's condition",
  working: "An answer's number, worked through",
  actions: "An answer's word that something was done",
  values: "An answer's other values",
};

export function checksTable() {
  const rows = rowsOf("solve").filter(({ checks, model }) => checks && model !== "smollm2");
  const sum = (amountOf) => mean(rows.map((row) => amountOf(row) ?? 0)) * rows.length;
  const lines = Object.entries(CHECKS).map(([check, title]) => [
    title,
    ...["wrong", "right", "other"].map((outcome) => Math.round(sum(({ checks }) => checks[check]?.[outcome]))),
    `${((100 * sum(({ checks }) => checks[check]?.seconds)) / sum(({ seconds }) => seconds)).toFixed(1)}%`,
  ]);
  return table([["Check", "Stopped a wrong one", "Stopped a right one", "Other calls", "Share of the time"], ...lines]);
}
