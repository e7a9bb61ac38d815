import type { Json, JsonObject } from "./json.ts";
import type { Notice } from "./model.ts";
import type { Schema } from "./schema.ts";

/**
 * Declare your own `context` and `deps` here, once, and every tool, guard and run option is typed by them:
 * `declare module "treadle" { interface Register { context: { user: string }; deps: { db: Db } } }`
 */
// biome-ignore lint/suspicious/noEmptyInterface: users merge their own fields into it
export interface Register {}

/** Stored JSON that tools, guards and children see, and the model does not. */
export type Context = Register extends { context: infer C } ? C : Record<string, unknown>;

/** Live handles, made from the context each time a process takes the run up. */
export type Deps = Register extends { deps: infer D } ? D : Record<string, unknown>;

/** What a guard or a tool knows of the run that it serves. */
export interface RunContext {
  runId: string;
  scope: string | undefined;
  context: Context;
  deps: Deps;
}

/** What a tool is given besides its arguments. */
export interface ToolContext<Secret extends string = string> extends RunContext {
  callId: string;
  /** The same for every attempt at this call, in any process. Pass it to services that take one. */
  idempotencyKey: string;
  /** Aborts when the call times out or the run is cancelled. */
  signal: AbortSignal;
  /** Only those that the tool declares. */
  secrets: Readonly<Record<Secret, string>>;
  memory: Memory;
  /**
   * Tells whoever watches the run how far the call has come, as a `TOOL_PROGRESS` event. It is not stored.
   * A run always gives it. It is optional so that a context which a test makes by hand can leave it out.
   */
  progress?(data: unknown): void;
  /** Notes that the model has now seen this target, for tools with `requiresInspection`. */
  markInspected(target: Target): void;
}

/** Values shared by the runs of one `memoryKey`, or else of one key or thread. Changes are stored together with the work that made them. */
export interface Memory {
  get<T extends Json = Json>(name: string): Promise<T | undefined>;
  set(name: string, value: unknown, options?: { ttlMs?: number }): void;
  delete(name: string): void;
}

/** Something that a tool reads or changes. With a `version`, having seen another version does not count. */
export type Target = string | { name: string; version: string };

/** What a tool found out about a call whose outcome was unknown. `undefined` leaves it to a person. */
export type Finding = { happened: true; result?: unknown } | { happened: false } | undefined;

export type Awaitable<T> = T | PromiseLike<T>;

/** A function whose parameters are compared loosely, so that a list can hold tools with different arguments. */
type Callback<Parameters extends unknown[], Returns> = { call(...parameters: Parameters): Returns }["call"];

/** How a tool is treated, apart from what it does. */
export interface ToolPolicy<Args = JsonObject, Secret extends string = string> {
  /** Reads overlap, and simply run again after a crash. Writes, the default, go in order and are never redone unasked. */
  effect?: "read" | "write";
  /** Lets this write overlap others of its round that say so too. */
  parallel?: boolean;
  /** Has a person approve the call before it runs. */
  requiresReview?: boolean | Callback<[args: Args, ctx: RunContext], Awaitable<boolean>>;
  /** Only a caller with this role may decide about the tool's calls over HTTP. It makes `requiresReview` true by default. */
  reviewRole?: string;
  /** Denies a request about this tool that nobody has decided after so long. */
  reviewDeadlineMs?: number;
  /** Change it to void the approvals that were given for the tool as it was. */
  version?: string;
  /** The default is two minutes. */
  timeoutMs?: number;
  /** What to do when a crash, a timeout or a lost connection leaves a write's outcome unknown. The default is `ask`. */
  onInterrupted?: "ask" | "retry" | "report" | Callback<[args: Args, ctx: ToolContext<Secret>], Awaitable<Finding>>;
  /** The characters of a result that the model is shown at once. The default is 20,000, or less in a small window. */
  maxResultLength?: number;
  /** Set it on a read that is worth calling again with the same arguments, such as a poll. */
  repeatable?: boolean;
  /** Whether the result of an earlier read already holds what this one asks for. */
  covers?: Callback<[earlier: Args, args: Args], boolean>;
  /** Names what must have been inspected before the call may run. */
  requiresInspection?: Callback<[args: Args, ctx: RunContext], Awaitable<Target | readonly Target[] | undefined>>;
}

/** Something that a model can call. Make one with `tool()`. */
export interface Tool<Args = never, Returns = unknown, Secret extends string = string>
  extends ToolPolicy<Args, Secret> {
  readonly kind: "tool";
  readonly name: string;
  readonly description: string;
  readonly input: Schema;
  readonly output?: Schema;
  readonly secrets?: readonly Secret[];
  run(args: Args, ctx: ToolContext<Secret>): Awaitable<Returns>;
}

/** Tools that are found while the agent runs, such as an MCP server's. */
export interface ToolSource {
  readonly kind: "toolSource";
  /** Names the source in messages. */
  readonly name: string;
  readonly secrets?: readonly string[];
  /** Called before each request to the model. Return the same array for as long as the tools do not change. */
  tools(context: SourceContext): Awaitable<readonly Tool[]>;
  /** Called when the runtime closes. The source may be used again afterwards. */
  close?(): Awaitable<void>;
}

export interface SourceContext {
  /** The run's tenant. */
  scope?: string;
  /** Only those that the source declares. */
  secrets: Readonly<Record<string, string>>;
  notify(notice: Notice): void;
}

/** A call as a guard sees it. */
export interface GuardedCall {
  tool: string;
  args: JsonObject;
  effect: "read" | "write";
}

/** Returning nothing lets a call pass. */
// biome-ignore lint/suspicious/noConfusingVoidType: a function that has no objection need not return anything
export type Objection<T> = Awaitable<T | void>;

/** Your own check on every call. A guard that throws denies. `before` may be asked more than once about one call. */
export interface Guard {
  before?(call: GuardedCall, ctx: RunContext): Objection<{ deny: string }>;
  /** May withhold a result from the model, or put another in its place. */
  after?(call: GuardedCall & { result: Json }, ctx: RunContext): Objection<{ deny: string } | { result: unknown }>;
}
