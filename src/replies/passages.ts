import { readAction, readBracketed } from "./actions.ts";
import { labelAt } from "./labels.ts";
import { readLeadIn } from "./lead-in.ts";
import { readJsonCalls, readPrintedCall } from "./literal-calls.ts";
import { lineMarkAt, type Mark } from "./marks.ts";
import { mergeSegments, prose, type Segment, type Source } from "./segments.ts";
import { readTaggedCall } from "./tagged-calls.ts";
import { matchAt, skip, skipSpace } from "./text.ts";

/** Where a call stands, which decides whether it is made or only quoted. */
export interface CallContext {
  /** The last of the prose or thought before it. */
  lead: string;
  /** The reply is written in the text protocol. */
  labelled: boolean;
  /** The lead-in is a thought, which is never addressed to the user. */
  thought: boolean;
  lineStart: boolean;
  midSentence: boolean;
  /** The reply has quoted a call already. */
  quotes: boolean;
  fenced: boolean;
}

/** Calls that are shown to the user, not made. */
interface Quoted {
  kind: "quoted";
  end: number;
}

const CLOSER =
  /\s*(?:[,;}]|```(?:[\w-]{1,20}(?=\s))?|`|<\/(?:\w{1,12}:)?(?:tool_calls?|function_calls?|toolcall|tool_code|function|invoke)>|<\/｜DSML｜\w{1,20}>|<tool_call\|>|<end_function_call>|<\|(?:END_ACTION|\/tool_calls?|python_end|tool_call_end|tool_calls_section_end)\|>|<｜tool▁calls?▁end｜>|\[\/TOOL_CALLS\])/iy;

/** Reads the calls that follow one another from a mark on, unless the prose around them shows them to be quoted. */
export function readPassage(source: Source, start: number, mark: Mark, context: CallContext): Segment | Quoted {
  const { text } = source;
  const parts: Segment[] = [];
  let end = start;
  for (let at = start, next: Mark | undefined = mark; next; next = lineMarkAt(text, at, source.toolLookup)) {
    const part = readOne(source, at, next, context.labelled);
    if (parts.length > 0 && (part.kind === "prose" || part.kind === "answer")) {
      if (part.kind === "answer" || part.end <= next.end) break;
      // What was looked at is passed over, so that it is not read again.
      end = part.end;
      break;
    }
    if (part.kind === "prose") return part;
    parts.push(part);
    end = part.end;
    if (part.kind !== "calls") break;
    for (let after = skip(CLOSER, text, end); after > end; after = skip(CLOSER, text, end)) end = after;
    at = skipSpace(text, end);
  }
  const passage = mergeSegments(parts, end);
  return isRealCall(source, passage, mark, context) ? passage : { kind: "quoted", end };
}

function readOne(source: Source, at: number, mark: Mark, labelled: boolean): Segment {
  const { text } = source;
  if (mark.kind === "taggedCall") return readTaggedCall(source, at);
  if (mark.kind === "label" && mark.label === "action") return readAction(source, mark.end);
  if (mark.kind !== "bareCall") return prose(at);
  if (matchAt(/(?:\[\s*)?\{/y, text, at)) return readJsonCalls(source, at, false);
  const verb = matchAt(/[\w.-]+(?=\[)/y, text, at)?.[0];
  if (verb === undefined) return readPrintedCall(source, at, false);
  return labelled ? readBracketed(source, verb, at + verb.length) : prose(at);
}

function isRealCall(source: Source, passage: Segment, mark: Mark, context: CallContext): boolean {
  const { text } = source;
  const lead = readLeadIn(context.lead);
  const broken = passage.kind === "broken";
  const last = endsTurn(source, passage.end);

  // Prose that leads up to a call and carries on after it is explaining the call.
  const explained = context.quotes || (lead.colon && !last && !broken);
  if (explained && !lead.intends && !context.thought) return false;

  if (mark.kind === "label" && context.labelled) {
    // A thought is full of "would" and "such as", so there it takes a colon and more text to make a quotation.
    const continues = skipSpace(text, passage.end) < text.length;
    if (lead.shows && (!context.thought || (lead.colon && continues))) return false;
    return !context.fenced || broken || last || lead.empty || lead.intends;
  }
  if (lead.shows) return false;
  if (mark.kind === "taggedCall" && !context.fenced) {
    // A sentence does not stop at a comma, or within a call's arguments, if it only quotes the call.
    if (context.midSentence && lead.open && !lead.colon && !lead.intends)
      return last && (lead.comma || (broken && text.slice(mark.end, passage.end).includes("{")));
    if (context.lineStart || last) return true;
    return broken ? lead.intends || !lead.open : matchAt(/[ \t]*[^\s<]/y, text, passage.end) === null;
  }
  // A call that directly follows `Thought:` is the model thinking, not acting.
  if (context.thought) return last && (context.fenced || !lead.empty);
  return (last || broken) && (lead.empty || lead.intends);
}

/** Whether nothing follows but the end of the turn, or a result that the model has made up. */
function endsTurn({ text, toolLookup }: Source, end: number): boolean {
  const at = skipSpace(text, end);
  const label = labelAt(text, at)?.label;
  if (at === text.length || label === "observation" || label === "finalanswer") return true;
  const kind = lineMarkAt(text, at, toolLookup)?.kind;
  return (
    kind === "turnEnd" ||
    kind === "result" ||
    kind === "thinkEnd" ||
    matchAt(/(?:Obs\w*|<\/s>)\s*$/y, text, at) !== null
  );
}
