// Which tools only look things up. Many agents mark none as a read, and then the model is asked.
import { clip } from "../../../core/text.ts";
import type { Tool } from "../../../core/tool.ts";
import type { ReactSession } from "../../session.ts";
import type { State } from "../../state.ts";
import { ask } from "./questions.ts";

/** More would not fit a small model's reply. */
const MAX_SORTED = 20;

/** Only the help for a small model goes by its opinion. To the pipeline, a tool with no `effect` is still a write. */
export function isLookup({ lookups }: State, { name, effect }: Pick<Tool, "name" | "effect">): boolean {
  return effect === "read" || (lookups?.has(name) ?? false);
}

/** Asks once in a run, if there are several tools and none is marked as a read. */
export async function sortTools(session: ReactSession, tools: readonly Tool[]): Promise<"halted" | undefined> {
  const unmarked = tools.filter(({ effect, requiresReview }) => effect === undefined && !requiresReview);
  if (session.state.lookups || hasReads(tools) || tools.length < 2) return undefined;
  if (unmarked.length === 0 || unmarked.length > MAX_SORTED) return undefined;
  const reply = await ask(
    session,
    'You sort tools. Say of each whether it only "reads" (gets, finds, lists or calculates) or "writes" (changes, books, creates, deletes, sends or pays). Reply with one line of JSON.',
    unmarked.map(lineOf).join("\n"),
    Object.fromEntries(unmarked.map(({ name }) => [name, { enum: ["writes", "reads"] }])),
  );
  if (reply === "halted") return reply;
  session.io.record({
    type: "tools_sorted",
    lookups: unmarked.flatMap(({ name }) => (reply[name] === "reads" ? name : [])),
  });
  return undefined;
}

/** The model may be held to one of its lookups, so this asks it again, in other words. */
export async function seemsToWrite(session: ReactSession, tool: Tool): Promise<boolean | "halted"> {
  const question = `Kinds:\nlookup: It only finds, lists, reads or calculates.\naction: It changes, creates, deletes, sends or pays something.\n\nTool: ${lineOf(tool)}`;
  const reply = await ask(session, 'You sort tools. Reply with one line of JSON: {"kind": ...}', question, {
    kind: { enum: ["lookup", "action"] },
  });
  return reply === "halted" ? reply : reply.kind !== "lookup";
}

/** Where no tool is marked as a read and none has been sorted, the unmarked ones may be anything. */
export function knownWrites(state: State, tools: readonly Tool[]): Tool[] {
  const areTold = state.lookups !== undefined || hasReads(tools);
  return tools.filter((tool) => !isLookup(state, tool) && (areTold || tool.effect === "write"));
}

export function hasReads(tools: readonly Tool[]): boolean {
  return tools.some(({ effect }) => effect === "read");
}

export function lineOf({ name, description }: Tool): string {
  return `${name}: ${clip(description, 200)}`;
}
