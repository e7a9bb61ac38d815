// Whether the request asks for the change that a write would make.
import type { JsonSchema } from "../../../core/json.ts";
import type { Tool } from "../../../core/tool.ts";
import { failure } from "../../../tools/pipeline/session.ts";
import type { ReactSession } from "../../session.ts";
import { mentions, wordsOf } from "../evidence.ts";
import { type CheckedCall, wasRefused } from "./checked-call.ts";
import { ask, asksForChange, exchangeOf, taskOf, type Verdict } from "./questions.ts";
import { knownWrites, lineOf } from "./tool-kinds.ts";

/** The tool that is being checked, and those that the request might be for instead. */
type Writes = readonly [Tool, ...Tool[]];

const ENDS_AS_QUESTION = /[?？؟]\s*$/;
const QUESTION = "question";
const MISSES = ["no_change", "other_change"];
const FEW_WORDS: JsonSchema = { type: "string", maxLength: 80 };
/** Keeps the question short enough for a small model to read. */
const MAX_TOOLS = 8;
const SORT_REQUEST =
  'You sort requests. Reply with one line of JSON: {"wants": what the user wants, in a few words, "kind": ...}';

export async function isAskedFor(session: ReactSession, checked: CheckedCall, request: string): Promise<Verdict> {
  const { state, toolbox, call, tool } = checked;
  const callsTo = ({ name }: Tool) => state.calls.started.filter((each) => each.name === name);
  const isDone = (each: Tool): boolean => callsTo(each).some(({ observation }) => !observation?.error);
  const others = knownWrites(state, toolbox.tools()).filter((each) => each !== tool && !isDone(each));
  // Once another write has failed, insisting counts for nothing: the model only wants to do something in its place.
  const insists = wasRefused(state, call, "other_change") && others.flatMap(callsTo).length === 0;
  if (isDone(tool) || insists) return "allowed";

  const tools: Writes = [tool, ...others.slice(0, MAX_TOOLS)];
  const isOnlyAsking = await onlyAsks(session, tool, request);
  if (isOnlyAsking) return isOnlyAsking === true ? notRequested(tool) : isOnlyAsking;
  let sorted = await sortRequest(session, tools, request);
  // A model that is shown the instructions may follow them, and have a question of its own for the user.
  if (sorted !== "halted" && sorted.kind === QUESTION) sorted = await sortRequest(session, tools, exchangeOf(session));
  if (sorted === "halted") return sorted;
  const { wants, kind, isInOwnWord } = sorted;
  if (isInOwnWord) return "allowed";
  if (kind === QUESTION) {
    const sentence = sentenceWithNewValue(checked, request, taskOf(session));
    const isWanted = sentence !== undefined && (await asksForChange(session, sentence));
    if (isWanted) return isWanted === true ? "allowed" : isWanted;
    // Instructions may want the write for every message. A small model cannot tell when asked, so it is left to insist.
    return isNamedIn(session.systemText(), tool)
      ? failure(
          "other_change",
          `Not run yet: the user did not ask for ${tool.name}. If your instructions do, make this call again.`,
        )
      : notRequested(tool);
  }
  const chosen = kind === tool.name && others.length > 0 ? await toolFor(session, tools, request) : kind;
  if (chosen === "halted") return chosen;
  if (chosen === tool.name) return "allowed";
  // A request may want several changes, so this is only questioned. The other tool may be the wrong one, so it is named only at a second miss.
  const hasMissed = state.turns.some(({ calls }) =>
    calls.some(({ name, observation }) => name === tool.name && MISSES.includes(observation?.error ?? "")),
  );
  const advice = hasMissed ? `Use ${chosen} for that.` : `Make this call again only if it needs ${tool.name} too.`;
  return failure("other_change", `Not run yet: the request seems to be for something else (${wants}). ${advice}`);
}

function notRequested({ name }: Tool): Verdict {
  return failure("not_requested", `Not run: nobody asked for ${name}. Go on without it.`);
}

/** Beside a list of tools, a model takes a question about a change for a wish to have it made. So a question is put to it alone. */
async function onlyAsks(session: ReactSession, tool: Tool, request: string): Promise<boolean | "halted"> {
  const task = taskOf(session);
  if (!ENDS_AS_QUESTION.test(task)) return false;
  const questions = sentencesOf(task).filter((sentence) => ENDS_AS_QUESTION.test(sentence));
  const rest = questions.reduce((text, question) => text.replace(question, ""), request);
  // The instructions, or another sentence, may ask for the write whatever the question is.
  if (isNamedIn(rest, tool)) return false;
  const wantsChange = await asksForChange(session, task);
  return wantsChange === "halted" ? wantsChange : !wantsChange;
}

interface Sorted {
  wants: unknown;
  /** A tool's name, or `QUESTION`. */
  kind: unknown;
  /** A model may put the wish in the first tool's own word, and then still sort it wrongly. */
  isInOwnWord: boolean;
}

async function sortRequest(session: ReactSession, tools: Writes, request: string): Promise<Sorted | "halted"> {
  const kinds = [`${QUESTION}: The user only wants information, or something else.`, ...tools.map(lineOf)].join("\n");
  const reply = await ask(session, SORT_REQUEST, `Kinds:\n${kinds}\n\n${request}`, {
    wants: FEW_WORDS,
    kind: { enum: [...tools.map(({ name }) => name), QUESTION] },
  });
  if (reply === "halted") return reply;
  const [{ name }] = tools;
  const isInOwnWord = wordsOf(String(reply.wants))[0] === wordsOf(name)[0];
  return { wants: reply.wants, kind: isInOwnWord ? name : (reply.kind ?? name), isInOwnWord };
}

/** When it sorts a request, a model in doubt takes the kind that is listed first. It does not when it chooses a tool. */
async function toolFor(session: ReactSession, tools: Writes, request: string): Promise<unknown> {
  const reply = await ask(
    session,
    'You choose tools. Reply with one line of JSON: {"tool": ...}',
    `Tools:\n${tools.map(lineOf).join("\n")}\n\n${request}\n\nWhich tool carries it out?`,
    { tool: { enum: tools.map(({ name }) => name) } },
  );
  return reply === "halted" ? reply : (reply.tool ?? tools[0].name);
}

/** Such a sentence mostly asks for the change, though a question after it misleads the model. */
function sentenceWithNewValue(
  { tool, args, evidence }: CheckedCall,
  request: string,
  task: string,
): string | undefined {
  if (!isNamedIn(request, tool)) return undefined;
  const values = args.slice(1).filter(({ value }) => evidence.resultsWith(value).length === 0);
  return sentencesOf(task).find((sentence) => values.some(({ value }) => mentions(sentence, value)));
}

/** A description mostly opens with what the tool does. */
function isNamedIn(text: string, { name, description }: Tool): boolean {
  return [...wordsOf(name), ...wordsOf(description).slice(0, 1)].some((word) => mentions(text, word));
}

function sentencesOf(text: string): string[] {
  return Array.from(new Intl.Segmenter(undefined, { granularity: "sentence" }).segment(text), ({ segment }) =>
    segment.trim(),
  );
}
