import { existsSync, readFileSync } from "node:fs";

export const NAMES = {
  treadle: "Treadle",
  "ai-sdk": "AI SDK",
  langchain: "LangChain",
  "langchain-delta": "LangGraph, delta channel",
  "openai-agents": "OpenAI Agents",
  mastra: "Mastra",
  pi: "pi",
  "pi-durable": "pi-durable",
  "floor-http": "A bare loop",
};

export function rowsOf(suite) {
  const file = new URL(`../results/${suite}.jsonl`, import.meta.url);
  return existsSync(file)
    ? readFileSync(file, "utf8")
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line))
    : [];
}

export function table([head, ...rows]) {
  return [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

export const mean = (values) => values.reduce((sum, value) => sum + Number(value), 0) / values.length;
