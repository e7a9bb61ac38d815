// Runs a script in step with its log: it records what the script does, and replays that after a wait or a crash.
import { messageOf } from "../../core/errors.ts";
import { fingerprint } from "../../core/ids.ts";
import { canonical, isObject, type Json, type JsonObject, toJson } from "../../core/json.ts";
import type { Io } from "../../core/program.ts";
import type { Scrub } from "../../core/redact.ts";
import { counted } from "../../core/text.ts";
import type { CallState, Observation } from "../pipeline/calls.ts";
import { MAX_STORED_LENGTH, wasCut } from "../pipeline/result.ts";
import type { Toolbox } from "../toolbox.ts";
import { callText, failureAt } from "./ending.ts";
import { toolsNamedIn } from "./named-tools.ts";
import { Sandbox } from "./sandbox/index.ts";
import { type CallResult, type Limits, MAX_CODE_LENGTH, overLimit, type Reply } from "./sandbox/protocol.ts";
import type { Failure, ScriptAdvanced, ScriptFact, State } from "./state.ts";

interface ScriptSetup {
  toolbox: Toolbox;
  limits: Limits;
  /** The call that the script serves. The ids of its own calls start with this. */
  callId: string;
  scrub: Scrub;
}

type Call = { name: string; args: JsonObject };

export class ScriptRunner {
  readonly #io: Io<State, ScriptFact>;
  readonly #setup: ScriptSetup;
  readonly #sandbox: Sandbox;
  #firstReplay: Promise<void> | undefined;

  constructor(io: Io<State, ScriptFact>, setup: ScriptSetup) {
    const { code, startedAt } = io.state;
    const seed = Buffer.from(fingerprint(io.started.uid)).reduce((sum, byte) => Math.imul(sum, 31) + byte, 0);
    const toolNames = setup.toolbox.specs.map(({ name }) => name);
    this.#io = io;
    this.#setup = setup;
    this.#sandbox = new Sandbox({ code, toolNames, seed, startedAt, limits: setup.limits }, io.stopping);
  }

  /** Finds out, once, whether a script that was taken up again still makes its recorded calls. If not, it has failed. */
  verify(): Promise<void> {
    this.#firstReplay ??= this.#replay();
    return this.#firstReplay;
  }

  /** Starts the script, or gives it the results that are new. */
  async advance(): Promise<void> {
    const { state } = this.#io;
    if (state.code.length > MAX_CODE_LENGTH)
      return this.#fail(overLimit(`It is longer than the limit of ${counted(MAX_CODE_LENGTH, "character")}.`));
    await this.verify();
    if (!this.#sandbox.isLive) await this.#replay();
    if (state.failure) return;
    // It gets the results before one that stops it, so that what it does is the same however they are grouped.
    const stops = state.settled.slice(state.given).map(failureAt);
    if (stops[0]) return this.#fail(stops[0]);
    const given = stops.some(Boolean) ? (state.given ?? 0) + stops.findIndex(Boolean) : state.settled.length;
    const reply = await (state.given === undefined
      ? this.#sandbox.start([])
      : this.#sandbox.resume(this.#results(state.given, given)));
    this.#io.record(this.#factOf(reply, given));
  }

  close(): void {
    this.#sandbox.close();
  }

  async #replay(): Promise<void> {
    const { given, failure, made } = this.#io.state;
    if (given === undefined || failure) return;
    const reply = await this.#sandbox.start(this.#results(0, given));
    if (reply.failure?.code === "script_limit") return this.#fail(reply.failure);
    const recorded = Array.from(made.keys(), ({ request }) => request);
    const difference = differenceOf(recorded, reply);
    if (difference === undefined) return;
    const message = `When it was taken up again, it no longer made its recorded calls, so it was stopped: ${difference}.`;
    this.#fail({ code: "script_diverged", message });
  }

  #results(from: number, to: number): CallResult[] {
    const { settled, made } = this.#io.state;
    return settled.slice(from, to).map((call) => {
      const error = errorOf(call);
      const json = JSON.stringify(error ?? call.observation?.result);
      return { call: made.get(call) as number, at: call.endedAt as number, failed: error !== undefined, json };
    });
  }

  #factOf({ calls, raced, logs, returned, failure }: Reply, given: number): ScriptAdvanced {
    const { toolbox, callId, scrub } = this.#setup;
    const { state } = this.#io;
    const { size } = state.made;
    const fact: ScriptAdvanced = { type: "script_advanced", given };
    if (state.given === undefined) fact.named = toolsNamedIn(state.code, toolbox);
    if (raced) fact.raced = raced;
    if (logs) fact.logs = scrub(logs);
    try {
      const requests = calls
        .map(callOf)
        .map(({ name, args }, nth) => toolbox.request(`${callId}-${size + nth + 1}`, name, args));
      if (requests.length > 0) fact.calls = requests;
      if (returned) {
        const { json, after } = returned;
        fact.returned = json === undefined ? { after } : { after, value: scrub(dataOf(json)) };
      }
    } catch (error) {
      failure ??= { code: "script_error", message: messageOf(error) };
    }
    if (failure) fact.failure = { ...failure, message: scrub(failure.message) };
    return fact;
  }

  #fail(failure: Failure): void {
    const message = this.#setup.scrub(failure.message);
    this.#io.record({ type: "script_advanced", given: this.#io.state.given ?? 0, failure: { ...failure, message } });
  }
}

/** Throws if the value is nested too deep to be stored. */
function dataOf(json: string): Json {
  return toJson(JSON.parse(json));
}

function callOf({ name, json }: Reply["calls"][number]): Call {
  const args = dataOf(json);
  if (!isObject(args)) throw new Error(`The arguments for ${name} are not an object.`);
  return { name, args: args as JsonObject };
}

/** A result that was cut must not pass for the whole. */
function errorOf({ name, observation }: CallState): { code: string; message: Json } | undefined {
  const { error, result } = observation as Observation;
  if (error) return { code: error, message: result };
  if (!wasCut(result)) return undefined;
  const limit = counted(MAX_STORED_LENGTH, "character");
  return { code: "bad_result", message: `${name} ran, but its result is over the limit of ${limit}. Ask it for less.` };
}

function differenceOf(recorded: readonly Call[], { calls, failure }: Reply): string | undefined {
  for (let index = 0; index < Math.max(recorded.length, calls.length); index++) {
    const [before, made] = [recorded[index], calls[index]];
    const now = made && { name: made.name, args: JSON.parse(made.json) };
    if (before?.name === now?.name && canonical(before?.args) === canonical(now?.args)) continue;
    const [was, is] = [before, now].map((call) => (call ? callText(call) : "not made"));
    return `call ${index + 1} was ${was}, and now is ${is}`;
  }
  return failure && `it now fails with ${failure.message}`;
}
