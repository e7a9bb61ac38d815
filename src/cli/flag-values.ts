import { InvalidArgumentError } from "commander";
import { isObject } from "../core/json.ts";
import type { Context } from "../core/tool.ts";
import type { Budget } from "../core/usage.ts";
import { typedJson } from "./typed-json.ts";

export function wholeNumber(least: number): (text: string) => number {
  return (text) => {
    if (!/^\d{1,15}$/.test(text) || Number(text) < least)
      throw new InvalidArgumentError(`It must be a whole number, ${least} or more.`);
    return Number(text);
  };
}

export function decimal(text: string): number {
  if (!/^-?(\d+|\d*\.\d+)$/.test(text)) throw new InvalidArgumentError("It must be a number, such as 0.8.");
  return Number(text);
}

export function jsonObject(text: string): Context {
  const value = typedJson(text);
  if (!isObject(value)) throw new InvalidArgumentError("It must be a JSON object.");
  return value;
}

export function budget(text: string): Budget {
  const limits = text.split(",").map((limit) => /^\s*(tokens|cost|toolCalls|activeMs)=(\d+(?:\.\d+)?)\s*$/.exec(limit));
  if (limits.includes(null))
    throw new InvalidArgumentError("It must be like tokens=50000,cost=0.5,toolCalls=20,activeMs=60000.");
  return Object.fromEntries(limits.map((limit) => [limit?.[1], Number(limit?.[2])]));
}

const UNITS_MS = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

export function age(text: string): number {
  const [, amount, unit] = /^(\d+(?:\.\d+)?)([smhdw])$/.exec(text === "0" ? "0s" : text) ?? [];
  if (!unit) throw new InvalidArgumentError("It must be a number with s, m, h, d or w, such as 30d.");
  return Number(amount) * UNITS_MS[unit as keyof typeof UNITS_MS];
}

/** For a flag that may be given several times. */
export function repeated(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}
