// `run --redo`: reading the selection, and saying what it will do.
import { InvalidArgumentError } from "commander";
import { checkRedo, ENDINGS, planText, Redo, type RedoOptions } from "../../jobs/redo.ts";
import type { Host } from "../../runtime/host.ts";
import { resolveAgent } from "../../runtime/runs.ts";
import { callOf } from "../flags.ts";
import { isAttended, Keyboard } from "../keyboard.ts";
import { screen } from "../output/screen.ts";
import { type Job, placeOf } from "./job.ts";

const isEnding = (word: string): boolean => (ENDINGS as readonly string[]).includes(word);

/** Adds one `--redo` to those before it. In a list, `\,` is a comma that belongs to a value. */
export function redoSelection(text: string, before: RedoOptions = {}): RedoOptions {
  const [, kind = "", list] = /^([^=]*)(?:=(.*))?$/s.exec(text) ?? [];
  const values = list?.split(/(?<!\\),/).map((value) => value.replaceAll("\\,", ",").trim());
  const add = (name: keyof RedoOptions, more: string[]): RedoOptions =>
    before[name] === true ? before : { ...before, [name]: [before[name] ?? [], more].flat() };
  if (!values) {
    if (kind === "changed") return { ...before, changed: true };
    if (kind === "failed-tool") return { ...before, failedTool: true };
    if (isEnding(kind)) return add("status", [kind]);
  } else if (!values.includes("")) {
    if (kind === "failed-tool") return add("failedTool", values);
    if (kind === "reason" || kind === "id" || (kind === "status" && values.every(isEnding))) return add(kind, values);
  }
  throw new InvalidArgumentError(
    `It must be failed-tool, failed-tool=NAME, changed, reason=CODE, id=ID or status=${ENDINGS.join("|")}, with commas between several values.`,
  );
}

/** Resolves to nothing if the redo is not to start: in a dry run, or if the person at the terminal says no. */
export async function announceRedo(
  host: Host,
  job: Job,
  selection: RedoOptions,
  interrupted: AbortSignal,
): Promise<Redo | undefined> {
  const { loaded, flags } = job;
  checkRedo(selection);
  const resolved = await resolveAgent(host, loaded.agent, callOf(flags));
  const redo = await Redo.open(host.engine, await placeOf(host, job), selection, resolved);
  const plan = await redo.plan();
  screen.line(planText(plan), plan.writes > 0 ? "yellow" : undefined);
  if (flags.dryRun) return undefined;
  const asks = plan.writes > 0 && flags.ask && isAttended() && job.source !== "-";
  return !asks || (await confirms(interrupted)) ? redo : undefined;
}

async function confirms(interrupted: AbortSignal): Promise<boolean> {
  const keyboard = new Keyboard(interrupted);
  try {
    await keyboard.dropTypeAhead();
    return /^y(es)?$/i.test((await keyboard.ask("Go on? [y/N] ")) ?? "");
  } finally {
    keyboard.close();
  }
}
