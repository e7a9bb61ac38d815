import { toArguments } from "./arguments.ts";
import { readJsonCalls, readJsonInput, readPythonCalls } from "./literal-calls.ts";
import { CUT_OFF } from "./loose-json.ts";
import { matchAt, skip, skipSpace } from "./text.ts";
import { broken, called, prose, type Source, type Written } from "./written.ts";

const WRAPPER =
  /<(?:\w{1,12}:)?(?:tool_calls?|function_calls?|toolcall)>|<\|(?:python_tag|python_start|tool_calls?|tool_call_start|tool_call_begin|tool_calls_section_begin)\|>|\[TOOL_CALLS\]|<｜tool▁calls?▁begin｜>/iy;
const FUNCTION = /<function=["']?([\w.-]{1,128})["']?>|<(?:invoke|function) name="([\w.-]{1,128})">/y;
const NAME_THEN_JSON =
  /(?:function<｜tool▁sep｜>)?([\w.-]{1,128})(?::\d{1,9})?(?:\[CALL_ID\]\w{1,64})?(?:\[ARGS\]|<\|tool_call_argument_begin\|>|<｜tool▁sep｜>|(?=\s*(?:\{|```json)))/y;
const NAME_THEN_TAGS = /([\w.-]{1,128})\s*(?=<arg_key>|<\/tool_call>)/y;
const PARAMETER =
  /<parameter(?:=| name=)["']?([^\s"'<>]{1,128})["']?>|<arg_key>([^<]{1,128})<\/arg_key>\s*<arg_value>/y;
const PARAMETER_END = /<\/(?:parameter|arg_value)>\s*(?=<parameter[= ]|<arg_key>|<\/(?:function|invoke|tool_call)>)/g;
const FUNCTION_END = /<\/(?:function|invoke|tool_call)>/y;
const HARMONY = /<\|(?:start|channel)\|>[^\n]{0,120}?\bto=([\w.-]{1,128})[^\n]{0,120}?<\|message\|>/y;

/** Whether a tag that starts a call stands here. It looks no further than the tag's first word. */
export function opensCall(text: string, at: number): boolean {
  return skip(WRAPPER, text, at) > at || skip(/<function[= ]|<invoke /y, text, at) > at;
}

/** Reads a call in the markup of a chat template: Hermes, Qwen, Llama, Mistral, harmony, GLM, DeepSeek or Kimi. */
export function readTaggedCall(source: Source, start: number): Written {
  const { text } = source;
  const harmony = matchAt(HARMONY, text, start);
  if (harmony) return readJsonInput(source, harmony[1] as string, start + harmony[0].length);

  let at = start;
  for (let next = skip(WRAPPER, text, at); next > at; next = skip(WRAPPER, text, at)) at = skipSpace(text, next);
  at = skip(/```(?:json|xml|python)?\s*(?=[[{<])/y, text, at);

  const tag = matchAt(FUNCTION, text, at) ?? matchAt(NAME_THEN_TAGS, text, at);
  if (tag) {
    const name = (tag[1] ?? tag[2]) as string;
    const body = skipSpace(text, at + tag[0].length);
    return text[body] === "<" ? readParameters(source, name, body) : readJsonInput(source, name, body);
  }
  if (matchAt(/(?:\[\s*)?[\w.-]{1,128}\(/y, text, at)) return readPythonCalls(source, at, true);
  if (text[at] === "{" || text[at] === "[") return readJsonCalls(source, at, true);
  const named = matchAt(NAME_THEN_JSON, text, at);
  if (named) return readJsonInput(source, named[1] as string, at + named[0].length);
  const spokenOf =
    at === text.length
      ? matchAt(/(?<=\p{L} )<[^<=]{1,40}>\s*$/uy, text, start)
      : matchAt(at > start ? /(?<=[ \t])\p{L}{1,40}[ ,.]|[,.;:)]/uy : /<function |<invoke (?!name)/y, text, at);
  if (spokenOf) return prose(at);
  return broken(undefined, at < text.length ? "no tool name and arguments follow its tag" : CUT_OFF, at);
}

/** Reads arguments written one to a tag. Without the tag that closes the call, more of them may have been coming. */
function readParameters(source: Source, name: string, start: number): Written {
  const { text } = source;
  const entries: [string, string][] = [];
  let at = start;
  for (let open = matchAt(PARAMETER, text, at); open; open = matchAt(PARAMETER, text, at)) {
    const close = matchAt(PARAMETER_END, text, at + open[0].length);
    if (!close) return broken(name, CUT_OFF, text.length);
    const value = text.slice(at + open[0].length, close.index);
    at = close.index + close[0].length;
    if (value.includes("\n<parameter=")) return broken(name, "one of its parameters is not closed", at);
    entries.push([(open[1] ?? open[2]) as string, value.replace(/^\r?\n|\r?\n$/g, "")]);
  }
  const end = skip(FUNCTION_END, text, at);
  if (end === at) return broken(name, CUT_OFF, at);
  return called(source, name, end, (tool) => toArguments(Object.fromEntries(entries), tool));
}
