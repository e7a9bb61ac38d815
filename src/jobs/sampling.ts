// Estimates a total over many records from a few of them. A record's size says much about its cost, so the sample is
// spread over all sizes, takes large records more often, and is fitted to the sizes of the rest.

import { studentT } from "../core/statistics.ts";

export interface Sample {
  /** `weight` is the number of records that one stands for. At 1 it stands for itself alone. */
  picks: { index: number; size: number; weight: number }[];
  records: number;
  totalSize: number;
}

export interface Range {
  value: number;
  low: number;
  high: number;
}

/** The rule of three: a kind of record that a sample of n has not met may still make up 3/n of all. */
const UNSEEN = 3;

/** Systematic sampling in order of size, with chances that grow with size. `start` is a random number from 0 up to 1. */
export function sampleOf(sizes: readonly number[], count: number, start: number): Sample {
  const sizeAt = (index: number): number => sizes[index] as number;
  const totalSize = sum(sizes);
  // Half of the sample goes by size, and half by number: every run also has a fixed cost.
  const chanceOf = (index: number): number => sizeAt(index) + (totalSize / sizes.length || 1);
  // Records of one size are shuffled, so that the steps cannot fall in with a pattern that repeats in the file.
  const order = Uint32Array.from(sizes.keys()).sort((a, b) => sizeAt(b) - sizeAt(a) || scramble(a) - scramble(b));
  const picks: Sample["picks"] = [];
  let left = order.reduce((total, index) => total + chanceOf(index), 0);
  let step: number | undefined;
  let ahead = 0;
  for (const index of order) {
    const chance = chanceOf(index);
    const places = count - picks.length;
    if (step === undefined && (sizes.length <= count || (places > 1 && chance * places >= left))) {
      picks.push({ index, size: sizeAt(index), weight: 1 });
      left -= chance;
      continue;
    }
    if (step === undefined) {
      step = left / places;
      ahead = start * step;
    }
    ahead -= chance;
    if (ahead >= 0 || places === 0) continue;
    picks.push({ index, size: sizeAt(index), weight: step / chance });
    ahead += step;
  }
  return { picks: picks.sort((a, b) => a.index - b.index), records: sizes.length, totalSize };
}

/** The regression estimate of a total, from what was measured for each pick. The range is a widened 95% interval. */
export function totalOf({ picks, records, totalSize }: Sample, measured: readonly number[]): Range {
  const all = picks.map((pick, index) => ({ ...pick, value: measured[index] as number }));
  const certain = all.filter(({ weight }) => weight === 1);
  const drawn = all.filter(({ weight }) => weight !== 1);
  const known = sum(certain.map(({ value }) => value));
  if (drawn.length === 0) return { value: known, low: known, high: known };

  const weights = sum(drawn.map(({ weight }) => weight));
  const mean = (of: (pick: (typeof drawn)[number]) => number): number =>
    sum(drawn.map((pick) => pick.weight * of(pick))) / weights;
  const meanSize = mean(({ size }) => size);
  const meanValue = mean(({ value }) => value);
  const spread = mean(({ size }) => (size - meanSize) ** 2);
  const covariance = mean(({ size, value }) => (size - meanSize) * (value - meanValue));
  const slope = spread > 1e-9 ? Math.max(0, covariance / spread) : 0;
  const others = records - certain.length;
  const otherSize = totalSize - sum(certain.map(({ size }) => size));
  const least = sum(drawn.map(({ value }) => value));
  const rest = Math.max(least, others * meanValue + slope * (otherSize - others * meanSize));
  if (rest === 0) return { value: known, low: known, high: known };

  const freedom = Math.max(1, drawn.length - 2);
  const squares = drawn.map(
    ({ size, value, weight }) =>
      Math.max(0, weight * (weight - 1)) * (value - meanValue - slope * (size - meanSize)) ** 2,
  );
  const error = Math.sqrt((sum(squares) * drawn.length) / freedom) / rest;
  // Costs have a floor and a long tail, so the range is one of ratios, and allows for unseen records that cost double.
  const ratio = Math.exp(studentT(freedom) * error);
  const unseen = (rest * UNSEEN * (1 - drawn.length / others)) / drawn.length;
  return { value: known + rest, low: known + Math.max(least, rest / ratio), high: known + rest * ratio + unseen };
}

function scramble(index: number): number {
  const mixed = Math.imul(index ^ (index >>> 16), 0x45d9f3b);
  return Math.imul(mixed ^ (mixed >>> 16), 0x45d9f3b);
}

function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
