// Asked to change one person's records, a small model leaves the person out of its search, and changes all that it finds.
import { asText } from "../../../core/json.ts";
import type { ToolCall } from "../../../core/messages.ts";
import { clip } from "../../../core/text.ts";
import { failure } from "../../../tools/pipeline/session.ts";
import type { ReactSession } from "../../session.ts";
import { type Evidence, leavesOf, mentions } from "../evidence.ts";
import { type CheckedCall, untried } from "./checked-call.ts";
import { ask, makesException, TEXT_LENGTH, taskOf, type Verdict } from "./questions.ts";
import { isNamed, type Listed, listedAs } from "./records.ts";

const ADDRESS = /[\p{L}\d._+-]{1,64}@(?=[\p{L}\d])/gu;
const WORD = /\p{L}{3,}/gu;
/** A shorter name is inside many an address by chance. */
const SHORTEST_PART = 4;

export async function hasRightOwner(session: ReactSession, checked: CheckedCall, request: string): Promise<Verdict> {
  const { state, toolbox, call, args, evidence } = checked;
  const listed = args[0] && !mentions(request, args[0].value) && listedAs(args[0].value, evidence);
  if (!listed) return "allowed";
  const [{ record, others }, task] = [listed, clip(taskOf(session), TEXT_LENGTH)];
  const isInOthers = (word: string): boolean => others.some(({ text }) => mentions(text, word));
  const hasAddress = addressesIn(record.text).length > 0;
  if (!hasAddress && !task.match(WORD)?.some((word) => isInOthers(word) && !mentions(record.text, word)))
    return "allowed";

  // Offered "nobody" as an answer, a model takes it too often. So it has to give a name, which counts only if the task has it.
  const reply = await ask(
    session,
    'You read requests. Reply with one line of JSON: {"name": ...}',
    `Request: ${task}\n\nWhose records is it about? Give the first name.`,
    { name: { type: "string", minLength: 2, maxLength: 30 } },
  );
  if (reply === "halted") return reply;
  const name = String(reply.name ?? "").match(WORD)?.[0];
  if (name === undefined || !mentions(task, name)) return "allowed";

  if (mentions(record.text + asText(call.args), name) || wasFoundBy(name, listed.call, evidence)) return "allowed";
  if (hasNamedOwner(listed, name, task, asText(call.args))) return "allowed";
  const found = evidence.results.flatMap(({ text, failed }) => (failed ? [] : addressesIn(text)));
  const isKnown = isInOthers(name) || (hasAddress && found.some((address) => mentions(address, name)));
  const wasSought = evidence.results.some((result) => mentions(asText(result.call?.args ?? ""), name));
  if (!isKnown && (!hasAddress || wasSought || isNamed(listed, task))) return "allowed";

  // The model hears an exception in some plain requests. It has meant none if it changes that person's records too.
  const round = asText(state.turns.at(-1)?.calls.map((each) => each.args) ?? []);
  const isSpared = !others.some(({ id, text }) => mentions(text, name) && mentions(round, id));
  const isExcepted = isSpared && (await makesException(session));
  if (isExcepted) return isExcepted === true ? "allowed" : isExcepted;
  const advice = `Change only what belongs to ${name}. Search for that if you have not.${untried(state, toolbox)}`;
  return failure("other_owner", `Not run: nothing shows that ${record.id} belongs to ${name}. ${advice}`);
}

/**
 * Whether the task names the record's owner in another way: as a second person, or by the surname in `pnair@`.
 * A person who is in the call's `args` does not count, since that is the new owner.
 */
function hasNamedOwner({ record, others }: Listed, name: string, task: string, args: string): boolean {
  const ownerKeys = others.flatMap(({ fields }) => fields.filter(({ value }) => mentions(String(value), name)));
  const words = (task.match(WORD) ?? []).filter((word) => !mentions(args, word));
  // The field may be a title, which shares common words with any task.
  const names = words.filter((word) => /^\p{Lu}/u.test(word));
  const isIn = (address: string): boolean =>
    words.some(
      (word) =>
        mentions(address, word) ||
        (word.length >= SHORTEST_PART && address.toLowerCase().slice(1) === `${word.toLowerCase()}@`),
    );
  return record.fields.some(({ key, value }) => {
    const addresses = addressesIn(String(value));
    if (addresses.length > 0) return addresses.some(isIn);
    return ownerKeys.some((field) => field.key === key) && names.some((word) => mentions(String(value), word));
  });
}

/** The parts before the `@`. */
function addressesIn(text: string): string[] {
  return text.match(ADDRESS) ?? [];
}

/** Whether a call has the name, or a value that was found by it: the orders of a customer whose id came from a search for her. */
function wasFoundBy(name: string, call: ToolCall | undefined, evidence: Evidence, seen = new Set()): boolean {
  if (!call || seen.has(call)) return false;
  seen.add(call);
  return leavesOf(call.args).some(({ value }) => {
    if (mentions(String(value), name)) return true;
    const mayBeId = /[\d@]/.test(String(value));
    if (!mayBeId) return false;
    if (mentions(listedAs(value, evidence)?.record.text ?? "", name)) return true;
    const source = evidence.resultsWith(value).find(({ failed }) => !failed);
    return wasFoundBy(name, source?.call, evidence, seen);
  });
}
