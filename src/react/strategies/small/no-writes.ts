// A small model says that it has made a change for which it has no tool, or has called none. Telling it not to has no effect.
import { clip } from "../../../core/text.ts";
import type { ReactSession } from "../../session.ts";
import { type Evidence, type Leaf, mentions, wordsOf } from "../evidence.ts";
import type { Objection } from "../strategy.ts";
import { ask, asksForChange, TEXT_LENGTH, taskOf } from "./questions.ts";
import { isLookup, knownWrites } from "./tool-kinds.ts";

const CLAIM = "a change";
const LONG_WORD = /\p{L}{5,}/gu;

const SORT_REPLY = `You sort replies. Reply with one line of JSON: {"did": what the writer says they have already done, in a few words, "kind": ...}
Kinds:
nothing: The writer only tells how things are, asks, offers or promises.
lookup: The writer has only found, checked, read or calculated.
action: The writer has changed, created, cancelled, sent or paid something.`;

/** The model also takes some honest replies for such claims, so an answer is sent back only once. */
export async function changeWithoutWrites(
  session: ReactSession,
  leaves: readonly Leaf[],
  evidence: Evidence,
): Promise<Objection | "halted" | undefined> {
  const { state } = session;
  const tools = (await session.toolbox()).tools();
  if (state.setup?.protocol !== "guided" || state.doubted.has(CLAIM)) return undefined;
  const sentences = leaves.flatMap(({ value }) => (typeof value === "string" && value.includes(" ") ? value : []));
  const [task, reply] = [clip(taskOf(session), TEXT_LENGTH), clip(sentences.join("\n"), TEXT_LENGTH)];
  const isCalled = (name: string): boolean => evidence.results.some(({ call }) => call?.name === name);
  const named = knownWrites(state, tools).filter(({ name }) => mentions(task, wordsOf(name)[0] ?? name));
  const skipped = named.some(({ name }) => isCalled(name)) ? undefined : named[0]?.name;
  if (!skipped && !tools.every((tool) => isLookup(state, tool))) return undefined;
  if (!echoesRequest(reply, task, evidence)) return undefined;

  const wanted = await asksForChange(session, task);
  if (wanted !== true) return wanted || undefined;
  const said = await ask(session, SORT_REPLY, `Text: ${reply}`, {
    did: { type: "string", maxLength: 50 },
    kind: { enum: ["nothing", "lookup", "action"] },
  });
  if (said === "halted") return said;
  if (said.kind !== "action") return undefined;
  if (skipped) return { claims: [CLAIM], reason: `It seems to tell of a change, and ${skipped} has not been called.` };
  const reason = "It seems to tell of a change, and no tool can make one.";
  const feedback = `Your answer was not accepted: you have changed nothing, and have no tool that can. Finish again. Say what you found, and that you cannot do what was asked.`;
  return { claims: [CLAIM], reason, feedback };
}

/** A claim to have done what was asked uses a word of the request that no result has. Other answers cost no question. */
function echoesRequest(reply: string, task: string, { results }: Evidence): boolean {
  const isIn = (text: string, word: string): boolean => text.toLowerCase().includes(word);
  const words = task.toLowerCase().match(LONG_WORD) ?? [];
  return words.some((word) => isIn(reply, word) && !results.some(({ text }) => isIn(text, word)));
}
