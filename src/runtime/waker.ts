import type { RunRow } from "../core/store.ts";
import type { Binding, Released } from "../engine/engine.ts";
import { Alarm } from "../platform/alarm.ts";
import { isBuilding } from "../platform/build-phase.ts";
import { Heap } from "../platform/heap.ts";
import type { Host } from "./host.ts";
import { type Origin, Worker } from "./work/worker.ts";

const AT_ONCE = 64;

/**
 * Goes on with parked runs when their deadline passes, their sleep ends or they get a signal here. One that parked here goes on
 * with the very agent and call options that it had, since another call's could be another tenant's. Those of the `listed`
 * agents are found in the store, and so take no memory. Unlike a sweep it sets an alarm, and does not look again and again.
 */
export class Waker {
  readonly #host: Host;
  readonly #worker: Worker;
  readonly #ignored = new WeakSet<Binding>();
  readonly #listed: readonly { name: string }[];
  readonly #origins = new Map<number, Origin & { no: number; at: number }>();
  readonly #byTime = new Heap<{ no: number; at: number }>();
  readonly #underway = new Set<number>();
  /** Runs that could not be resumed, which would otherwise be tried without end. One leaves when it is next advanced here. */
  readonly #stuck = new Set<number>();
  readonly #alarm = new Alarm(() => this.#check());
  #checking = false;
  /** Whether more may be due than there was room for. */
  #isBehind = false;

  constructor(host: Host, listed: readonly { name: string }[]) {
    this.#host = host;
    this.#worker = new Worker(host, { agents: [], call: {}, concurrency: AT_ONCE, isSwept: false });
    this.#listed = isBuilding() ? [] : listed;
    host.engine.onRelease = (released) => this.#note(released);
    host.engine.whenClosing(() => this.#alarm.clear());
    if (this.#listed.length > 0) this.#alarm.set(0);
  }

  /** Resumes the run in the background, if its agent is known here. */
  wake(row: RunRow): void {
    const listed = this.#listed.find(({ name }) => name === row.agent);
    const { agent, call = {} }: Partial<Origin> = this.#origins.get(row.no) ?? { agent: listed };
    if (!agent || this.#host.engine.closing) return;
    this.#underway.add(row.no);
    void this.#worker.takeUp(row, { agent, call }).then((wentOn) => {
      if (!wentOn) this.#stuck.add(row.no);
      this.#underway.delete(row.no);
      if (this.#isBehind || this.#listed.length > 0) this.#alarm.set(0);
    });
  }

  /** Leaves the runs that park under this binding to a sweep, so that they stay parked once its worker has stopped. */
  ignore(binding: Binding): void {
    this.#ignored.add(binding);
  }

  #note({ no, wakeAt, awaitsSignal, binding }: Released): void {
    this.#stuck.delete(no);
    const before = this.#origins.get(no);
    this.#origins.delete(no);
    if (!binding || (wakeAt === null && !awaitsSignal)) return;
    const { agent, call } = binding;
    const isListed =
      this.#listed.includes(agent as { name: string }) && Object.values(call ?? {}).every((option) => !option);
    if (!isListed && !this.#ignored.has(binding)) {
      const origin = { ...({ agent, call } as Origin), no, at: wakeAt ?? Infinity };
      this.#origins.set(no, origin);
      if (wakeAt !== null && (before?.at !== wakeAt || wakeAt <= Date.now())) this.#byTime.push(origin);
    }
    if (wakeAt !== null && !this.#host.engine.closing) this.#alarm.set(wakeAt);
  }

  #check(): void {
    if (this.#host.engine.closing) return;
    if (this.#checking) {
      this.#alarm.set(Date.now() + 5);
      return;
    }
    this.#checking = true;
    const checked = this.#wakeDue().finally(() => {
      this.#checking = false;
    });
    this.#host.inBackground("Deadlines could not be checked", checked);
  }

  async #wakeDue(): Promise<void> {
    const { storage } = this.#host;
    this.#isBehind = false;
    for (let next = this.#byTime.first; next && this.#isDue(next.at); next = this.#byTime.first) {
      this.#byTime.dropFirst();
      if (this.#origins.get(next.no)?.at !== next.at) continue;
      const row = await storage.find(next.no);
      if (row && (row.wakeAt ?? Infinity) <= Date.now()) this.wake(row);
      else if (!row || row.ended) this.#origins.delete(next.no);
    }
    for (const { name: agent } of this.#listed) {
      for (const row of await storage.list({
        agent,
        parent: null,
        waking: true,
        limit: this.#stuck.size + AT_ONCE + 1,
      })) {
        if (this.#stuck.has(row.no) || this.#underway.has(row.no)) continue;
        if (!this.#isDue(row.wakeAt as number)) break;
        this.wake(row);
      }
    }
  }

  /** If it is not due, or there is no room for it, this sees to it that it is looked at again. */
  #isDue(at: number): boolean {
    if (at > Date.now()) this.#alarm.set(at);
    else if (this.#underway.size >= AT_ONCE) this.#isBehind = true;
    else return true;
    return false;
  }
}
