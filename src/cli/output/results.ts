import type { Definition } from "../../agents/definition.ts";
import type { Runtime } from "../../api/agent.ts";
import { hostOf } from "../../api/runtime.ts";
import { toJson } from "../../core/json.ts";
import { hasEnded, type Result } from "../../core/result.ts";
import { fieldsOf, jsonOf } from "../../core/schema.ts";
import { counted } from "../../core/text.ts";
import { isRedisUrl } from "../../jobs/redis/address.ts";
import type { Row } from "../../jobs/schedule.ts";
import { oneLine } from "../../platform/terminal.ts";
import type { RecordFile } from "../../records/read.ts";
import { type OutputRow, openOutput } from "../../records/write.ts";
import type { AgentFlags, StoreFlags } from "../flags.ts";
import type { Loaded } from "../loaded.ts";
import { isInMemory, storePath } from "../store.ts";
import { appendingOutput, streamOutput } from "./redis.ts";
import { quoted, screen } from "./screen.ts";
import { sameCall, sameStore } from "./suggestions.ts";
import { usageText } from "./tally.ts";

export const NOT_KEPT = "A store in memory keeps nothing to go on from. To be able to, give --store a file.";

export function outputFor(
  definition: Definition,
  flags: StoreFlags & { out?: string; runIds?: boolean },
  inputs: readonly string[],
  file?: Pick<RecordFile, "columns" | "format">,
): ReturnType<typeof openOutput> {
  const store = storePath(flags);
  const protect = [...inputs, store, `${store}-wal`, `${store}-shm`];
  const path = flags.out === "-" ? undefined : flags.out;
  const stream = inputs.find(isRedisUrl);
  if (isRedisUrl(flags.out)) return streamOutput(flags.out, stream);
  if (stream) return appendingOutput(path, protect);
  return openOutput(path, {
    inputColumns: file?.columns,
    typedInput: file !== undefined && file.format !== "csv" && file.format !== "lines",
    outputFields: fieldsOf(jsonOf(definition.output)),
    runIds: flags.runIds,
    protect,
  });
}

/** A result as it is written: without its trace, which `treadle show` prints. */
export function rowOf({ trace: _, ...row }: Row): OutputRow {
  const output = row.output === undefined ? undefined : toJson(row.output);
  const earlier = row.earlier && { id: row.earlier.id, output: toJson(row.earlier.output) };
  return { ...row, input: toJson(row.input), output, earlier };
}

/** With the input as it was stored, which holds no secret. */
export async function storedRowOf(app: Runtime, result: Result, scope: string | undefined): Promise<OutputRow> {
  const host = hostOf(app);
  const { started } = await host.engine.read(await host.mustFind(result.id, scope));
  return rowOf({ ...result, input: started.input });
}

/** Says how a single run ended, and what can be done about it. */
export function conclude(result: Result, loaded: Loaded, flags: AgentFlags): void {
  const { id, status, iterations, usage, reason } = result;
  screen.line(
    `Run ${id}: ${status.replaceAll("_", " ")}. ${counted(iterations, "round")}, ${usageText(usage)}.`,
    "dim",
  );
  if (reason) screen.line(oneLine(reason.message), status === "failed" ? "red" : "yellow");
  // Only its job can collect a batch.
  if (hasEnded(result) || reason?.code === "awaiting_batch") return;
  if (isInMemory(flags)) {
    screen.line(NOT_KEPT, "yellow");
    return;
  }
  for (const [index, { id, kind, message }] of (result.reviews ?? []).entries()) {
    if (index > 0) screen.line(oneLine(message), "yellow");
    const command = { interrupted: `decide ${id} retry|happened|abandon`, input: `answer ${id} VALUE` }[kind as string];
    screen.line(`  treadle ${command ?? `approve ${id}`}${sameStore(flags, loaded)}`);
  }
  if (reason?.code === "awaiting_signal")
    screen.line(`  treadle signal ${quoted(id)} ${quoted(String(reason.detail?.signal))}${sameStore(flags, loaded)}`);
  const where = `${sameStore(flags)}${sameCall(flags)}${flags.restate ? ` --restate ${quoted(flags.restate)}` : ""}`;
  screen.line(`To go on: treadle resume ${quoted(loaded.path)} ${quoted(id)}${where}`);
}
