import { readFileSync } from "node:fs";
import { textParts } from "../../src/core/messages.ts";
import type { ModelReply, ToolSpec } from "../../src/core/model.ts";
import { deltaFilter } from "../../src/replies/deltas.ts";
import { type Reading, type ReadOptions, readReply } from "../../src/replies/read.ts";

const fixture = (name: string): string => readFileSync(new URL(`../fixtures/${name}`, import.meta.url), "utf8");

export const tools: ToolSpec[] = JSON.parse(fixture("tools.json"));
export const cases: any[] = fixture("replies.jsonl")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));
export const native: ReadOptions = { protocol: "native", tools };
export const text: ReadOptions = { protocol: "text", tools };

export function read(content: string, options: ReadOptions, rest: Partial<ModelReply> = {}): Reading {
  return readReply({ content: textParts(content), ...rest }, options);
}

/** The joined deltas of a reply that arrives in these chunks. */
export function stream(chunks: Iterable<string>, options: ReadOptions): { text: string; reasoning: string } {
  const filter = deltaFilter(options);
  const joined = { text: "", reasoning: "" };
  for (const delta of [...[...chunks].flatMap((chunk) => filter.push(chunk)), ...filter.end()]) {
    joined[delta.type] += delta.text;
  }
  return joined;
}
