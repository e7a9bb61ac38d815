// Runs one action for one event. What it sends and what it remembers are stored together, or not at all.
import { messageOf } from "../core/errors.ts";
import { randomId } from "../core/ids.ts";
import { type Json, toJson } from "../core/json.ts";
import { invalidOption } from "../core/options.ts";
import type { Reason } from "../core/reason.ts";
import type { Checker } from "../core/schema.ts";
import { clip } from "../core/text.ts";
import { abortable } from "../platform/abort.ts";
import { KeyMemory } from "../tools/memory.ts";
import { reportingRejections, strayNotice } from "../tools/pipeline/stray-rejections.ts";
import type { Action, ActionContext } from "./action.ts";
import type { ActionsSession } from "./config.ts";
import { checkerFor, type EventType, events, isEventType } from "./event.ts";
import { storedRequest } from "./requests.ts";
import type { Sent } from "./state.ts";

class InvalidInput extends Error {}
class TooManyEvents extends Error {}

/** Thrown by an action to fail its run with a reason of its own. */
export class RunFailure extends Error {
  readonly reason: Reason;

  constructor(reason: Reason) {
    super(reason.message);
    this.reason = reason;
  }
}

export async function act(session: ActionsSession, index: number, name: string, action: Action): Promise<void> {
  const { io, config, run, secrets, scrub, notify } = session;
  const event = io.state.events[index] as Sent;
  const outbox: { type: EventType; sent: Sent }[] = [];
  const memories = [new KeyMemory(io, scrub), new KeyMemory(io, scrub, "run")] as const;
  let over = false;
  const assertRunning = (what: string): void => {
    if (over)
      throw invalidOption(`${what} was called after the action "${name}" had returned. Await what the action starts.`);
  };
  const claim = new AbortController();
  let signal: AbortSignal | undefined;
  const ctx: ActionContext = {
    ...run,
    event: { id: event.id, type: event.type },
    memory: memories[0],
    runMemory: memories[1],
    secrets: Object.fromEntries(config.secrets.map((secret) => [secret, secrets[secret] as string])),
    get signal() {
      signal ??= AbortSignal.any([io.cancelled, claim.signal]);
      return signal;
    },
    step: stepper(session, `${io.started.uid}-${event.id}-${name}`, assertRunning),
    send(type, data) {
      assertRunning("ctx.send()");
      if (!isEventType(type))
        throw invalidOption("ctx.send() takes an event type made with event(), and then its data.");
      if (io.state.events.length + outbox.length >= config.maxEvents) throw new TooManyEvents();
      const sent = {
        id: randomId(9),
        type: type.name,
        data: scrub(storedRequest(type.name, data) ?? toJson(data)),
      };
      outbox.push({ type, sent });
      return sent.id;
    },
  };

  io.record({ type: "acting", event: index, action: name });
  const report = (reason: unknown): void => notify(strayNotice(io.run.id, `the action "${name}"`, reason));
  await io.confirmClaim();
  const forgetClaim = io.whenClaimInDoubt((reason) => claim.abort(reason));
  try {
    const data = await dataFor(session, action, event);
    await abortable(
      reportingRejections(report, () => action.run(data as never, ctx)),
      io.cancelled,
    );
    over = true;
    for (const { type, sent } of outbox) {
      await validated(checkerFor(type), sent.data, `The event "${sent.type}"`);
      if (sent.type === events.output.name) await validated(config.output, sent.data, "The output");
    }
  } catch (error) {
    over = true;
    io.cancelled.throwIfAborted();
    // As after a crash, the action is run again.
    if (claim.signal.aborted) return;
    return io.record({ type: "action_failed", reason: reasonFor(session, name, error) });
  } finally {
    forgetClaim();
  }
  for (const memory of memories) memory.save();
  io.record({ type: "acted", sent: outbox.map(({ sent }) => sent) });
}

function reasonFor({ config, scrub }: ActionsSession, name: string, error: unknown): Reason {
  const said = clip(scrub(messageOf(error)), 4000);
  if (error instanceof RunFailure) return { ...error.reason, message: said };
  if (error instanceof InvalidInput) return { code: "invalid_input", message: said };
  if (!(error instanceof TooManyEvents))
    return { code: "action_failed", message: `The action "${name}" failed: ${said}` };
  return {
    code: "max_events",
    message: `The run reached its limit of ${config.maxEvents} events in the action "${name}". Raise maxEvents if the exchange is not endless.`,
  };
}

/** A copy of the event's data, read by the schema of the type that the action listens to. */
async function dataFor({ config }: ActionsSession, action: Action, { id, type, data }: Sent): Promise<unknown> {
  const own = checkerFor(action.listens.find(({ name }) => name === type) as EventType);
  if (id !== "input") return validated(own, data, `The event "${type}"`);
  try {
    const value = await validated(config.input, data, "The input");
    return own ? await validated(own, data, "The input") : value;
  } catch (error) {
    throw new InvalidInput(messageOf(error));
  }
}

async function validated(checker: Checker | undefined, data: Json, what: string): Promise<unknown> {
  const checked = (await checker?.check(toJson(data))) ?? { value: toJson(data) };
  if (checked.problem !== undefined) throw new Error(`${what} is not valid: ${checked.problem}.`);
  return checked.value;
}

/** A name that is used again, as in a loop, stands for another step each time. */
function stepper(
  { io, scrub }: ActionsSession,
  key: string,
  assertRunning: (what: string) => void,
): ActionContext["step"] {
  const uses = new Map<string, number>();
  return async <T>(given: string, work: (step: { idempotencyKey: string }) => T | PromiseLike<T>): Promise<T> => {
    if (typeof given !== "string" || typeof work !== "function")
      throw invalidOption("ctx.step() takes a name, and then a function.");
    assertRunning("ctx.step()");
    uses.set(given, (uses.get(given) ?? 0) + 1);
    const name = `${given}#${uses.get(given)}`;
    const steps = io.state.acting?.steps ?? new Map<string, Json | undefined>();
    if (!steps.has(name)) {
      await io.commit();
      await io.confirmClaim();
      const returned = await work({ idempotencyKey: `${key}-${name}` });
      assertRunning("ctx.step()");
      io.record({
        type: "stepped",
        name,
        result: returned === undefined ? undefined : scrub(toJson(returned)),
      });
      await io.commit();
    }
    const result = steps.get(name);
    return (result === undefined ? undefined : toJson(result)) as T;
  };
}
