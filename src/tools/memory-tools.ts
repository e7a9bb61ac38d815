// Facts that a model remembers. Each is a value of its own, so threads that share a memory never overwrite each other.
import { fingerprint } from "../core/ids.ts";
import type { Io } from "../core/program.ts";
import type { Tool, ToolContext } from "../core/tool.ts";
import { memoryGroup, outlivesRuns, ownerOf } from "./memory.ts";
import { INSIDE, type InsideContext } from "./pipeline/context.ts";
import { fingerprintAs, tool } from "./tool.ts";

const MAX_FACTS = 1000;
const MAX_FACT_LENGTH = 500;
const MAX_QUERY_LENGTH = 2000;
const RESULTS = 10;

/** Something that a model was told to remember. */
export interface RememberedFact {
  id: string;
  text: string;
  /** In milliseconds since 1970. */
  createdAt: number;
}

export const factName = (group: string, id: string): string => `${group}/fact/${id}`;

/** Newest first. */
export async function factsIn(store: Pick<Io, "valuesIn">, group: string): Promise<RememberedFact[]> {
  const facts = (await store.valuesIn(group)).filter(([name]) => name.startsWith(factName(group, "")));
  return facts
    .map(([, fact]) => ({ ...(fact as unknown as RememberedFact) }))
    .sort((a, b) => b.createdAt - a.createdAt);
}

function memoryOf(ctx: ToolContext): { io: Io; group: string; owner: string; scrub(text: string): string } {
  const { io, scrub } = (ctx as InsideContext)[INSIDE].session;
  const owner = ownerOf(io);
  return { io: io as Io, group: memoryGroup(io.top.scope, owner), owner, scrub };
}

async function remember({ fact }: { fact: string }, ctx: ToolContext): Promise<string> {
  const { io, group, owner, scrub } = memoryOf(ctx);
  const text = scrub(fact.trim());
  const id = fingerprint(text).slice(0, 10);
  const facts = await factsIn(io, group);
  if (facts.length >= MAX_FACTS && !facts.some((known) => known.id === id))
    throw new Error(`The memory is full, at ${MAX_FACTS} facts. Forget one first.`);
  const stored = { id, text, createdAt: Date.now() };
  if (!outlivesRuns(owner)) io.keep(factName(group, id), stored);
  io.setValue(factName(group, id), stored);
  return `Remembered, with the id ${id}.`;
}

/** A fact may share no word with the question that it answers, so the newest fill up the list. */
async function search({ query = "" }: { query?: string }, ctx: ToolContext): Promise<unknown> {
  const { io, group } = memoryOf(ctx);
  const facts = await factsIn(io, group);
  if (facts.length === 0) return "Nothing is remembered.";
  const { rankByKeywords } = await import("./search/keywords.ts");
  const rank = await rankByKeywords(facts, { text: { weight: 1, of: ({ text }) => text } });
  return [...new Set([...rank(query, RESULTS), ...facts])]
    .slice(0, RESULTS)
    .map(({ id, text }) => ({ id, fact: text }));
}

async function forget({ id }: { id: string }, ctx: ToolContext): Promise<string> {
  const { io, group } = memoryOf(ctx);
  if (!(await factsIn(io, group)).some((fact) => fact.id === id))
    throw new Error(`No fact has the id "${id}". Search the memory for the right one.`);
  io.setValue(factName(group, id), undefined);
  return "Forgotten.";
}

const oneText = (name: string, text: object, required = [name]): Record<string, unknown> => ({
  type: "object",
  properties: { [name]: { type: "string", ...text } },
  required,
});

/** The tools `remember`, `search_memory` and `forget`. Their facts are shared by the runs of one `memoryKey`. */
export function memoryTools(): Tool[] {
  const tools = [
    tool({
      name: "remember",
      description: "Save a lasting fact about the user, for later conversations. Write it as a whole sentence.",
      input: oneText("fact", { pattern: "\\S", maxLength: MAX_FACT_LENGTH }),
      onInterrupted: "retry",
      run: remember,
    }),
    tool({
      name: "search_memory",
      description: "Look up what was saved about the user in earlier conversations.",
      input: oneText("query", { maxLength: MAX_QUERY_LENGTH }, []),
      effect: "read",
      run: search,
    }),
    tool({
      name: "forget",
      description: "Delete a saved fact, by the id that search_memory gives.",
      input: oneText("id", {}),
      onInterrupted: "retry",
      run: forget,
    }),
  ];
  for (const { name, run } of tools) fingerprintAs(run, name);
  return tools.map((each) => Object.assign(each as Tool, { [INSIDE]: true }));
}
