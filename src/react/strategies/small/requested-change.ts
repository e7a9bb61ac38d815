// Whether the request asks for the change that a write would make.
import type { JsonSchema } from "../../../core/json.ts";
import type { Tool } from "../../../core/tool.ts";
import { failure } from "../../../tools/pipeline/session.ts";
import type { ReactSession } from "../../session.ts";
import { mentions, wordsOf } from "../evidence.ts";
import { type CheckedCall, wasRefused } from "./checked-call.ts";
import { ask, asksForChange, taskOf, type Verdict } from "./questions.ts";
import { knownWrites, lineOf } from "./tool-kinds.ts";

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

  const tools = [tool, ...others.slice(0, MAX_TOOLS)];
  const kinds = [`${QUESTION}: The user only wants information, or something else.`, ...tools.map(lineOf)].join("\n");
  const reply = await ask(session, SORT_REQUEST, `Kinds:\n${kinds}\n\n${request}`, {
    wants: FEW_WORDS,
    kind: { enum: [...tools.map(({ name }) => name), QUESTION] },
  });
  if (reply === "halted") return reply;
  const { wants, kind = tool.name } = reply;
  // A model may put the wish in the tool's own word, and then still sort it wrongly.
  if (wordsOf(String(wants))[0] === wordsOf(tool.name)[0]) return "allowed";
  const chosen = kind === tool.name && others.length > 0 ? await toolFor(session, tools, request) : kind;
  if (chosen === "halted") return chosen;
  // A request may want several changes, so this is only questioned. The other tool may be the wrong one, so it is named only at a second miss.
  if (chosen !== QUESTION && chosen !== tool.name) {
    const hasMissed = state.turns.some(({ calls }) =>
      calls.some(({ name, observation }) => name === tool.name && MISSES.includes(observation?.error ?? "")),
    );
    const advice = hasMissed ? `Use ${chosen} for that.` : `Make this call again only if it needs ${tool.name} too.`;
    return failure("other_change", `Not run yet: the request seems to be for something else (${wants}). ${advice}`);
  }
  const isChange = kind === tool.name;
  const doubted = textAgainst(isChange, checked, request, taskOf(session));
  const isWanted = doubted ? await asksForChange(session, doubted) : isChange;
  if (isWanted) return isWanted === true ? "allowed" : isWanted;
  return failure("not_requested", `Not run: nobody asked for ${tool.name}. Go on without it.`);
}

/** When it sorts a request, a model in doubt takes the kind that is listed first. It does not when it chooses a tool. */
async function toolFor(session: ReactSession, tools: readonly Tool[], request: string): Promise<unknown> {
  const reply = await ask(
    session,
    'You choose tools. Reply with one line of JSON: {"tool": ...}',
    `Tools:\n${tools.map(lineOf).join("\n")}\n\n${request}\n\nWhich tool carries it out?`,
    { tool: { enum: tools.map(({ name }) => name) } },
  );
  return reply === "halted" ? reply : (reply.tool ?? tools[0]?.name);
}

/**
 * What speaks against the model's choice, and is put to it alone. A question with no word of the tool's name seldom wants
 * a change. A sentence that gives the new value mostly does, though a question may follow it.
 */
function textAgainst(
  isChange: boolean,
  { tool, args, evidence }: CheckedCall,
  request: string,
  task: string,
): string | undefined {
  const isNamed = wordsOf(tool.name).some((word) => mentions(request, word));
  if (isChange) return !isNamed && /[?？؟]\s*$/.test(task) ? task : undefined;
  const values = args.slice(1).filter(({ value }) => isNamed && evidence.resultsWith(value).length === 0);
  const sentences = [...new Intl.Segmenter(undefined, { granularity: "sentence" }).segment(task)];
  return sentences.find(({ segment }) => values.some(({ value }) => mentions(segment, value)))?.segment.trim();
}
