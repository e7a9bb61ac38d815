// Finds an answer that says a write was made when it was not, or the reverse, by the name of its tool.
import { listed } from "../../../core/text.ts";
import type { Toolbox } from "../../../tools/toolbox.ts";
import type { ReactSession } from "../../session.ts";
import type { State } from "../../state.ts";
import { type Evidence, type Leaf, wordsOf } from "../evidence.ts";
import type { Objection } from "../strategy.ts";
import { isLookup } from "./tool-kinds.ts";

/** A shorter word of a tool's name, such as "get", begins too many others. */
const SHORTEST_STEM = 4;

/** A true flag, or a word of the text, that is named after a write tool which has not succeeded: `refunded`, after `refund_order`. It stands if it is given again where it may be a denial in words, or a state that a result tells of. */
export function actionNotTaken(
  { state, config }: ReactSession,
  toolbox: Toolbox,
  leaves: readonly Leaf[],
  evidence: Evidence,
): Objection | undefined {
  const said = leaves.flatMap(({ key, value }) =>
    config.output ? (value === true ? wordsOf(key) : []) : wordsOf(String(value)),
  );
  const done = state.calls.started.filter(({ observation }) => !observation?.error);
  // In a sentence the bare verb claims nothing, as in "nothing to refund". A model that is doubted for it goes looking for something to do.
  const claiming = (name: string): string[] =>
    config.output ? said : said.filter((word) => word !== wordsOf(name)[0]);
  // After a write that worked, "updated" is a word for it, and no claim to have called `update_order` too.
  const isLooseWord = (name: string): boolean =>
    !config.output && done.some((call) => !isLookup(state, call)) && !isNamedAfter(name, wordsOf(evidence.given));
  const isClaimed = (name: string): boolean =>
    isNamedAfter(name, claiming(name)) &&
    !isLooseWord(name) &&
    !done.some((call) => wordsOf(call.name)[0] === wordsOf(name)[0]);
  const found = evidence.results.flatMap(({ text, failed, call }) =>
    failed ? [] : `${text} ${toolbox.get(call?.name ?? "")?.description}`,
  );
  const mayStand = (name: string): boolean =>
    !config.output ||
    found
      .join()
      .toLowerCase()
      .includes(wordsOf(name)[0] ?? "");
  const claims = toolbox
    .tools()
    .filter((tool) => !isLookup(state, tool))
    .filter(({ name }) => isClaimed(name) && !(mayStand(name) && state.doubted.has(name)))
    .map(({ name }) => name);
  if (claims.length === 0) return undefined;
  // A model that is told that an earlier write of its thread never ran tells the user so, or makes it again.
  const neverRun = claims.filter((name) => !evidence.hasWorked(name));
  const reason =
    neverRun.length > 0
      ? `${listed(neverRun)} has not been run with success. Do not say that it has.`
      : `${listed(claims)} was run for an earlier request, and not for this one. Answer this request only.`;
  return config.output ? { claims, reason } : { claims, reason, tellsOfChange: true };
}

/** A false flag that is named after a write which succeeded. It stands if it is given again, since a result may have said no. */
export function actionDenied(state: State, leaves: readonly Leaf[]): Objection | undefined {
  const { calls, doubted } = state;
  for (const { key } of leaves.filter(({ key, value }) => value === false && !doubted.has(key))) {
    const done = calls.started.find(
      (call) => !isLookup(state, call) && !call.observation?.error && isNamedAfter(call.name, wordsOf(key)),
    );
    if (!done) continue;
    const reason = `${done.name} has been run, and ${key} says that it has not.`;
    return { claims: [key], reason, feedback: `${reason} Finish again, with what its result shows.` };
  }
  return undefined;
}

export function isNamedAfter(tool: string, words: readonly string[]): boolean {
  const [verb = ""] = wordsOf(tool);
  return verb.length >= SHORTEST_STEM && words.some((word) => word.startsWith(verb));
}
