import { counted } from "../../core/text.ts";
import type { Evaluation } from "../../evaluation/options.ts";
import type { Estimate } from "../../evaluation/scores.ts";

function isPassFail({ rows }: Evaluation<unknown>): boolean {
  return rows.every(({ score }) => score === 0 || score === 1);
}

function rangeText({ score, interval }: Estimate, text: (value: number) => string, unit = ""): string {
  const range = interval.every(Number.isFinite) ? ` (95% interval: ${interval.map(text).join(" to ")})` : "";
  return text(score) + unit + range;
}

export function scoreText(evaluation: Evaluation<unknown>): string {
  const { rows, score } = evaluation;
  if (!isPassFail(evaluation))
    return `mean ${rangeText(evaluation, (value) => value.toFixed(3))} over ${counted(rows.length, "record")}`;
  return `${Math.round(score * rows.length)} of ${rows.length} right, ${rangeText(evaluation, (value) => `${(value * 100).toFixed(0)}%`)}`;
}

export function gainText(evaluation: Evaluation<unknown>): string {
  const { gain } = evaluation;
  if (!gain) return "";
  const [scale, digits, unit] = isPassFail(evaluation) ? [100, 0, " points"] : [1, 3, ""];
  const signed = (value: number): string => `${value < 0 ? "" : "+"}${(value * scale).toFixed(digits)}`;
  const doubt = gain.interval[0] <= 0 && gain.interval[1] >= 0 && gain.score !== 0 ? " That may be chance." : "";
  return `${rangeText(gain, signed, unit)} on ${counted(gain.compared, "record")}: ${gain.better} better, ${gain.worse} worse.${doubt}`;
}

/** An evaluation without its traces, which `treadle show` has. */
export function summaryOf({ worst: _, rows, ...evaluation }: Evaluation<unknown>): object {
  const brief = rows.map(({ input, expected, score, feedback, result: { id, status, output, reason } }) => ({
    id,
    input,
    expected,
    output,
    score,
    feedback,
    status,
    reason,
  }));
  return { ...evaluation, rows: brief };
}
