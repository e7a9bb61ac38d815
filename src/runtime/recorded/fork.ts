import { bind } from "../../agents/binding.ts";
import { TreadleError } from "../../core/errors.ts";
import type { Fact, Forked, Origin, RunFact, Stamped } from "../../core/facts.ts";
import { randomId } from "../../core/ids.ts";
import { canonical } from "../../core/json.ts";
import { invalidOption, is, type Rules } from "../../core/options.ts";
import type { RunRow } from "../../core/store.ts";
import { counted } from "../../core/text.ts";
import type { Binding } from "../../engine/engine.ts";
import { Log } from "../../engine/log.ts";
import { isName } from "../../engine/open.ts";
import { fold } from "../../react/fold.ts";
import { type State, start } from "../../react/state.ts";
import { distinctWrites } from "../../tools/pipeline/earlier-writes.ts";
import type { Host } from "../host.ts";
import { type ResumeOptions, resumeRules } from "../run-options.ts";
import { type Launched, relaunch, resolveAgent } from "../runs.ts";
import { writesOf } from "../stored-calls.ts";
import { copyOf, type Facts, readReactRun, startOfCopy } from "./copy.ts";

/** The options of `fork`. */
export interface ForkOptions extends ResumeOptions {
  /** The first turn that is made anew, counted from 1. The default is 1. */
  turn?: number;
  /** The fork's id. The same id again goes on with that fork, or gives its result. */
  id?: string;
  /** What the model is told before that turn. */
  message?: string;
}

export const forkRules: Rules<ForkOptions> = { ...resumeRules, turn: is.positiveCount, id: isName, message: is.name };

/** Stores the fork whole or not at all, or finds the one that has its id. */
export async function launchFork(host: Host, agent: object, runId: string, options: ForkOptions): Promise<Launched> {
  const { id = `run-${randomId(14)}`, scope = "", turn = 1, message } = options;
  const row =
    (await host.find(id, scope)) ?? (await admitFork(host, agent, await host.mustFind(runId, scope), id, options));
  const forked = (await host.storage.read(row.no)).findLast(({ type }) => type === "forked") as
    | Stamped<Forked>
    | undefined;
  const isSame =
    canonical([forked?.runId, forked?.turn, forked?.message === undefined]) ===
    canonical([runId, turn, message === undefined]);
  const launched = isSame ? await relaunch(host, agent, row, options) : undefined;
  const scrub = launched?.advanceOptions.binding?.scrub;
  if (launched && (message === undefined || !scrub || scrub(message) === forked?.message)) return launched;
  throw new TreadleError("id_conflict", `The id "${id}" belongs to a run that is not this fork.`);
}

async function admitFork(
  host: Host,
  agent: object,
  original: RunRow,
  id: string,
  options: ForkOptions,
): Promise<RunRow> {
  const { storage, engine } = host;
  const { turn = 1, message, budget } = options;
  const facts = await readReactRun(storage, original, "forked");
  if (facts[0].replay)
    throw invalidOption(
      `Run "${original.id}" is a replay, whose calls were never made. Fork "${facts[0].origin?.runId}" instead.`,
    );
  const kept = factsBefore(facts, turn, original.id, message !== undefined);
  const resolved = await resolveAgent(host, agent, options);
  if (resolved.definition.program !== "react") throw invalidOption("A run can be forked only under a ReAct agent.");
  const binding: Binding = await bind(resolved, { scope: original.scope, context: facts[0].context });

  const log = Log.of(original, facts, engine.setup.readers);
  const started = await startOfCopy(storage, original, facts[0], kept);
  started.earlierWrites = distinctWrites([started.earlierWrites ?? [], await writesOf(engine, log)]);
  if (!original.ended) (started.origin as Origin).unended = original.no;
  started.budget = budget ?? log.budget;
  const forked: Stamped<Forked> = {
    type: "forked",
    at: Date.now(),
    runId: original.id,
    turn,
    message: message && binding.scrub(message),
  };
  const [first] = (log.state as State).turns;
  if (first && first.setup.model !== resolved.models[0]?.connection.model.name) forked.otherModel = true;
  const run = { scope: original.scope, id, agent: binding.name, job: null, key: null, parent: null };
  return (await storage.admit(run, [started, ...kept.map(copyOf), forked])).row;
}

/**
 * The facts after the first, up to the moment at which the turn before had been dealt with. What was then decided for the next
 * request, such as a compaction, is decided again. What a person said in between is kept.
 */
function factsBefore(facts: Facts, turn: number, id: string, hasMessage: boolean): Fact[] {
  const state = start();
  let end: number | undefined;
  let next = facts.length;
  for (const [position, fact] of facts.entries()) {
    if (fact.type === "ended") break;
    fold(state, fact as Parameters<typeof fold>[1], position);
    if (state.turns.length < turn - 1) continue;
    if (turn === 1 || state.phase.name === "planning" || (hasMessage && "turn" in state.phase)) end ??= position + 1;
    if (end !== undefined && fact.type === "asked") {
      next = position;
      break;
    }
  }
  if (end !== undefined) return [...facts.slice(1, end), ...facts.slice(end, next).flatMap(saidByPerson)];
  const turns = counted(facts.filter(({ type }) => type === "replied").length, "turn");
  const why =
    state.turns.length < turn - 1
      ? `it has ${turns}`
      : "turn" in state.phase
        ? "it had answered by then. Give a message to go on with"
        : `the calls of turn ${turn - 1} have not all ended`;
  throw invalidOption(`Run "${id}" cannot be forked at turn ${turn}, since ${why}.`);
}

function saidByPerson(stored: Fact): Fact[] {
  const fact = stored as RunFact;
  const isApproval = fact.type === "decided" && fact.decision.decision === "approve";
  const { message } = (isApproval ? fact.decision : fact.type === "steered" || fact.type === "forked" ? fact : {}) as {
    message?: string;
  };
  return message ? [{ type: "steered", at: stored.at, message } as Fact] : [];
}
