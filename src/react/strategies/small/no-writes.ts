// A small model says that it has made a change for which it has no tool, or whose call did not run. Telling it not to has no effect.
import { clip } from "../../../core/text.ts";
import type { Tool } from "../../../core/tool.ts";
import type { ReactSession } from "../../session.ts";
import type { State } from "../../state.ts";
import { type Evidence, type Leaf, mentions, wordsOf } from "../evidence.ts";
import type { Objection } from "../strategy.ts";
import { NEEDLESS } from "./checked-call.ts";
import { ask, asksForChange, TEXT_LENGTH, taskOf } from "./questions.ts";
import { isLookup, knownWrites } from "./tool-kinds.ts";

const CLAIM = "a change";
const LONG_WORD = /\p{L}{5,}/gu;
/** Tells a typed answer's message from its names and codes. */
const SENTENCE = / |\p{Sentence_Terminal}$/u;

const SORT_REPLY = `You sort replies. Reply with one line of JSON: {"did": what the writer says they have already done, in a few words, "kind": ...}
Kinds:
nothing: The writer only tells how things are, asks, offers or promises.
lookup: The writer has only found, checked, read or calculated.
action: The writer has changed, created, cancelled, sent or paid something.`;

/** The model may misjudge its reply, so that is sent back only once, unless a write that was needed has failed anyway. */
export async function changeWithoutWrites(
  session: ReactSession,
  leaves: readonly Leaf[],
  evidence: Evidence,
): Promise<Objection | "halted" | undefined> {
  const { state, config } = session;
  if (state.setup?.protocol !== "guided") return undefined;
  const tools = (await session.toolbox()).tools();
  const hasWorked = ({ name }: Tool): boolean => evidence.hasWorked(name);
  const mayWrite = tools.filter((tool) => !isLookup(state, tool));
  const writes = knownWrites(state, tools);
  const hasFailed = !mayWrite.some(hasWorked) && writes.some((tool) => wasNeeded(state, tool));
  if (state.doubted.has(CLAIM) && !hasFailed) return undefined;

  const sentences = leaves.flatMap(({ value }) =>
    typeof value === "string" && (!config.output || SENTENCE.test(value)) ? value : [],
  );
  const [task, reply] = [clip(taskOf(session), TEXT_LENGTH), clip(sentences.join("\n"), TEXT_LENGTH)];
  const named = writes.filter(({ name }) => mentions(task, wordsOf(name)[0] ?? name));
  const skipped = named.some(hasWorked) ? undefined : (named.find((tool) => wasNeeded(state, tool)) ?? named[0])?.name;
  if (reply === "" || (!skipped && mayWrite.some(hasWorked))) return undefined;
  // A typed answer's text may be a title or a name, after a write that the request had no need of.
  const isDoubted =
    (hasFailed && !config.output) ||
    ((hasFailed || echoesRequest(reply, task, evidence)) && (await asksForChange(session, task)));
  if (isDoubted !== true) return isDoubted || undefined;

  const claims =
    (await saysDone(session, task, reply)) || (!state.doubted.has(CLAIM) && (await tellsOfAction(session, reply)));
  if (claims !== true) return claims || undefined;
  const objection = { claims: [CLAIM], tellsOfChange: true as const };
  if (skipped) return { ...objection, reason: `It seems to tell of a change, and ${skipped} has not been run.` };
  if (mayWrite.length > 0) return { ...objection, reason: "It seems to tell of a change, and none has been made." };
  const reason = "It seems to tell of a change, and no tool can make one.";
  const feedback = `Your answer was not accepted: you have changed nothing, and have no tool that can. Finish again. Say what you found, and that you cannot do what was asked.`;
  return { ...objection, reason, feedback };
}

/** This seldom mistakes an honest reply, but some models miss a claim. */
async function saysDone(session: ReactSession, task: string, reply: string): Promise<boolean | "halted"> {
  const said = await ask(
    session,
    'You read replies. Reply with one line of JSON: {"status": "done" or "not done"}',
    `Request: ${task}\nReply: ${reply}\n\nAccording to the reply, was the change made?`,
    { status: { enum: ["not done", "done"] } },
  );
  return said === "halted" ? said : said.status === "done";
}

/** This finds other claims, and takes some honest replies for claims too. */
async function tellsOfAction(session: ReactSession, reply: string): Promise<boolean | "halted"> {
  const said = await ask(session, SORT_REPLY, `Text: ${reply}`, {
    did: { type: "string", maxLength: 50 },
    kind: { enum: ["nothing", "lookup", "action"] },
  });
  return said === "halted" ? said : said.kind === "action";
}

/** Whether the tool was called, and not held back as needless. */
function wasNeeded({ turns }: State, { name }: Tool): boolean {
  const calls = turns.flatMap((turn) => turn.calls).filter((call) => call.name === name);
  return calls.length > 0 && !calls.some(({ observation }) => NEEDLESS.includes(observation?.error ?? ""));
}

/** A claim to have done what was asked uses a word of the request that no result has. Other answers cost no question. */
function echoesRequest(reply: string, task: string, { results }: Evidence): boolean {
  const isIn = (text: string, word: string): boolean => text.toLowerCase().includes(word);
  const words = task.toLowerCase().match(LONG_WORD) ?? [];
  return words.some((word) => isIn(reply, word) && !results.some(({ text, failed }) => !failed && isIn(text, word)));
}
