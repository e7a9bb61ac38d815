// Waits for a signal or a time. Signals go to the run at the top, so that run ends the waits of its children too.
import type { Wait, WaitEnded } from "../core/facts.ts";
import type { Json } from "../core/json.ts";
import type { Reason } from "../core/reason.ts";

interface Signal {
  name: string;
  value: Json;
  sentAt: number;
}

/** A run's own waits, and the signals that no wait has taken yet. */
export class Waits {
  readonly open = new Map<string, Wait>();
  /** The endings of children's waits, which may have to be posted again after a crash. */
  readonly ofChildren = new Map<string, WaitEnded>();
  readonly #signals = new Map<string, Signal[]>();

  receive(signal: Signal): void {
    const queue = this.#signals.get(signal.name);
    if (queue) queue.push(signal);
    else this.#signals.set(signal.name, [signal]);
  }

  end(ending: WaitEnded): void {
    if (!this.open.delete(ending.waitId)) this.ofChildren.set(ending.waitId, ending);
    if (ending.signal) this.#signals.get(ending.signal.name)?.shift();
  }

  /** A signal that was sent in time counts, however late the run is taken up. */
  endingOf({ id: waitId, signal: name, until = Infinity }: Wait): WaitEnded | undefined {
    const [signal] = (name !== undefined && this.#signals.get(name)) || [];
    if (signal && signal.sentAt <= until)
      return { type: "wait_ended", waitId, signal: { name: signal.name, value: signal.value, sentAt: signal.sentAt } };
    return until <= Date.now() ? { type: "wait_ended", waitId } : undefined;
  }
}

export function reasonToWait({ signal, until, batch }: Wait): Reason {
  if (batch)
    return {
      code: "awaiting_batch",
      message: `The run waits for a batch of ${batch.model}. Run its job again to go on.`,
    };
  const time = until === undefined ? "" : ` until ${new Date(until).toISOString()}`;
  const detail = { ...(signal !== undefined && { signal }), ...(until !== undefined && { until }) };
  return signal === undefined
    ? { code: "sleeping", message: `The run sleeps${time}.`, detail }
    : { code: "awaiting_signal", message: `The run waits for the signal "${signal}"${time}.`, detail };
}
