// In a replay every result is at hand at once. A script gets them in the order in which its original did.
import type { Replay } from "../../core/facts.ts";
import { canonical } from "../../core/json.ts";
import { type CallState, keyOf } from "../pipeline/calls.ts";
import type { CallCommand } from "../pipeline/due-calls.ts";
import type { Command } from "./decide.ts";

export class ReplayOrder {
  readonly #replay: Replay;
  /** The indexes of the recorded calls, by tool and arguments. */
  readonly #indexes = new Map<string, number[]>();
  /** The calls that have been due. Outside a replay they would be under way, and finish even if the script failed. */
  readonly #underWay = new Map<CallState, CallCommand>();

  constructor(replay: Replay) {
    this.#replay = replay;
    for (const [index, { name, args }] of replay.calls.entries()) {
      const key = `${name} ${canonical(args)}`;
      this.#indexes.set(key, [...(this.#indexes.get(key) ?? []), index]);
    }
  }

  /** Of the commands that answer from the record, leaves only the one whose result came first. */
  narrow(due: readonly Command[], matched: ReadonlySet<number> | undefined): Command[] {
    const others: Command[] = [];
    let first: { command: Command; order: number } | undefined;
    for (const given of due) {
      const command = (given.type === "drop" && given.call.attempts === 0 && this.#underWay.get(given.call)) || given;
      const order = command.type === "call" ? this.#orderOf(command.call, matched) : undefined;
      if (command.type !== "call" || order === undefined) others.push(command);
      else {
        if (!command.screenOnly) this.#underWay.set(command.call, command);
        if (!first || order < first.order) first = { command, order };
      }
    }
    return first ? [...others, first.command] : others;
  }

  #orderOf(call: CallState, matched: ReadonlySet<number> | undefined): number | undefined {
    const index = this.#indexes.get(`${call.name} ${keyOf(call)}`)?.find((each) => !matched?.has(each));
    return this.#replay.calls[index ?? -1]?.order;
  }
}
