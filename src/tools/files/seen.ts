// What the model has seen of each file. It is kept in the run's log as inspected targets, and so outlives the process.
import type { ToolContext } from "../../core/tool.ts";
import { INSIDE, type InsideContext } from "../pipeline/context.ts";

interface Version {
  name: string;
  version: string;
}

/** Some of the file, which is enough to edit or delete it. */
export const partOf = ({ name, version }: Version): Version => ({ name, version });

/** All of it, without which an overwrite would destroy lines that the model knows nothing of. */
export const wholeOf = ({ name, version }: Version): Version => ({ name: `the whole of ${name}`, version });

export function hasSeen(ctx: ToolContext, { name, version }: Version): boolean {
  return versionSeen(ctx, name) === version;
}

export function markSeen(ctx: ToolContext, file: Version, extent: "part" | "whole"): void {
  ctx.markInspected(partOf(file));
  if (extent === "whole") ctx.markInspected(wholeOf(file));
}

/** Ranges that follow on from the first line add up to the whole. */
export function markLinesSeen(ctx: ToolContext, file: Version, first: number, last: number, total: number): void {
  const name = `the start of ${file.name}`;
  const [version, lines] = versionSeen(ctx, name)?.split(":") ?? [];
  const before = version === file.version ? Number(lines) : 0;
  const reached = first <= before + 1 ? Math.max(before, last) : before;
  markSeen(ctx, file, reached >= total ? "whole" : "part");
  if (reached > before && reached < total) ctx.markInspected({ name, version: `${file.version}:${reached}` });
}

/** A file that the model itself has changed or moved is as well known to it as it was before. */
export function carrySeen(ctx: ToolContext, before: Version, after: Version): void {
  if (hasSeen(ctx, partOf(before))) markSeen(ctx, after, hasSeen(ctx, wholeOf(before)) ? "whole" : "part");
}

/** The pipeline's check once more, for the moment of the change. */
export function requireSeen(ctx: ToolContext, ...targets: Version[]): void {
  const stale = targets.find((target) => !hasSeen(ctx, target));
  if (stale) throw new Error(`${stale.name} has changed since you read it, and was left as it is. Read it again.`);
}

function versionSeen(ctx: ToolContext, name: string): string | undefined {
  return (ctx as Partial<InsideContext>)[INSIDE]?.session.calls.inspected.get(name);
}
