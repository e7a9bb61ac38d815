// Turns a record into the run that stands for it, or into a failed row if it can have none.
import { messageOf } from "../core/errors.ts";
import { type Json, type JsonObject, toJson } from "../core/json.ts";
import type { Binding } from "../engine/engine.ts";
import { refusal, storedKey } from "../engine/open.ts";
import { isKey } from "../runtime/run-options.ts";
import { idOfRecord, type JobName } from "./identity.ts";
import type { JobOptions } from "./options.ts";
import { type JobContext, recordRunFor, refusedRecord } from "./record-run.ts";
import type { RecordRun } from "./schedule.ts";

/** Stands in for a record that could not be read, so that it fails alone and in its place. */
export class Unreadable {
  readonly name: string;
  readonly text: string;
  readonly problem: string;

  constructor(name: string, text: string, problem: string) {
    this.name = name;
    this.text = text;
    this.problem = problem;
  }
}

export interface RecordInputs<Item> {
  /** The default is the record itself. */
  inputOf?(record: Item): unknown;
  /** The input that an earlier release made of the record, if that is another. */
  formerInputOf?(record: Item): Json | undefined;
}

interface Setup<Item> extends JobName, RecordInputs<Item>, Pick<JobOptions<Item>, "id" | "key"> {
  agent: string;
  contextOf(record: Item): JsonObject | undefined;
  bindingFor(context: JsonObject | undefined): Binding | Promise<Binding>;
}

export interface Admission<Item> {
  keyOf(record: Item): string | undefined;
  /** `entry` is the id of a stream's entry, which then names the run. */
  admit(record: Item, entry?: string): Promise<RecordRun>;
}

export function admissionFor<Item>(jobContext: JobContext, setup: Setup<Item>): Admission<Item> {
  const { scope, job, agent, inputOf = (record) => record, formerInputOf } = setup;
  const { engine, budget } = jobContext;
  let unnamed = 0;
  const keyOf = (record: Item): string | undefined => setup.key && storedKey(agent, checked(setup.key(record), "key"));
  const refuse = (name: string, input: unknown, message: string): RecordRun =>
    refusedRecord({ ...refusal(`${job}/!${name}`, { code: "invalid_input", message }), input });

  return {
    keyOf(record) {
      try {
        return record instanceof Unreadable ? undefined : keyOf(record);
      } catch {
        // Admitting the record fails it, with this cause.
        return undefined;
      }
    },
    async admit(record, entry) {
      if (record instanceof Unreadable) return refuse(record.name, record.text, record.problem);
      let known: { input: Json; id?: string; key?: string; context?: JsonObject };
      try {
        const own = entry ?? (setup.id && checked(setup.id(record), "id"));
        const id = own === undefined ? undefined : idOfRecord(job, own);
        known = { input: toJson(inputOf(record)), id, key: keyOf(record), context: setup.contextOf(record) };
      } catch (error) {
        return refuse(entry ?? `unnamed-${++unnamed}`, record, messageOf(error));
      }
      const { id, ...opening } = known;
      const binding = await setup.bindingFor(opening.context);
      const jobRecord = { opening: { ...opening, scope, job, budget }, id, formerInput: formerInputOf?.(record) };
      return engine.track(recordRunFor(jobContext, binding, inputOf(record), jobRecord));
    },
  };
}

function checked(value: string | number, what: "id" | "key"): string | number {
  if (value === undefined || value === null || (what === "id" && value === ""))
    throw new Error(`The record has no ${what}.`);
  if (!isKey[0](value) || (what === "id" && /\p{Surrogate}/u.test(String(value))))
    throw new Error(`The record's ${what} must be ${isKey[1]}.`);
  return value;
}
