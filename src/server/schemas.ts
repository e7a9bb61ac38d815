// The shapes that several routes share. One with an `id` becomes a named schema of the OpenAPI document.
import { z } from "zod";
import { STATUSES } from "../core/result.ts";
import { isName, MAX_NAME_LENGTH } from "../engine/open.ts";
import { isQuery } from "../runtime/listings.ts";

export const MAX_PAGE = 500;

export const name = z.string().min(1).max(MAX_NAME_LENGTH).refine(isName[0], "It must be valid text, without NUL.");
export const newRunId = name.refine((id) => id !== "." && id !== "..", "A path cannot hold this id.").optional();
export const words = z
  .string()
  .refine(isQuery[0], `It must be ${isQuery[1]}.`)
  .describe("Only runs with all these words in their input, answer or record id, or with exactly this id.");
export const object = z.record(z.string(), z.unknown());
const time = z.number().describe("Milliseconds since 1970.");

export const scopeQuery = z.strictObject({
  scope: name.optional().describe("The tenant. Only an operator may choose it."),
});

export const listQuery = scopeQuery.extend({
  allScopes: z.stringbool().optional().describe("`true` lists every scope that the caller may see."),
  agent: name.optional(),
  job: name.optional(),
  thread: name.optional(),
  after: z.string().min(1).optional().describe("The `next` of the page before."),
  limit: z.coerce.number().int().min(1).max(MAX_PAGE).default(100),
});

/** A page's `after` where that is a run's number. */
export const afterRun = z
  .string()
  .regex(/^\d{1,15}$/, "It must be the `next` of the page before.")
  .optional();

export const next = z.string().optional().describe("Give it as `after` for the next page. The last page has none.");

export const problem = z.object({ error: z.object({ code: z.string(), message: z.string() }) }).meta({ id: "Problem" });

export const status = z.enum(STATUSES).meta({ id: "Status" });

export const reason = z
  .object({ code: z.string(), message: z.string(), detail: object.optional() })
  .meta({ id: "Reason" });

export const usage = z
  .object({
    inputTokens: z.number(),
    outputTokens: z.number(),
    totalTokens: z.number(),
    cacheReadTokens: z.number(),
    cacheWriteTokens: z.number(),
    reasoningTokens: z.number(),
    cost: z.number().optional(),
    estimated: z.literal(true).optional(),
  })
  .meta({ id: "Usage" });

const amount = z.number().min(0).optional();
export const budget = z
  .strictObject({ tokens: amount, cost: amount, toolCalls: amount, activeMs: amount })
  .meta({ id: "Budget" });

export const review = z
  .object({
    id: z.string(),
    runId: z.string(),
    agent: z.string(),
    scope: z.string().optional(),
    kind: z.string().describe("`call`, `result`, `interrupted`, `limit` or `input`. More may be added."),
    message: z.string(),
    role: z.string().optional().describe("Only a caller with this role may decide it."),
    callId: z.string().optional(),
    tool: z.string().optional(),
    args: object.optional(),
    givenArgs: object.optional(),
    result: z.unknown().optional(),
    schema: object.optional().describe("For `input`: the JSON Schema that the answer has to fit."),
    external: z.literal(true).optional().describe("For `input`: it asks for the result of an external tool."),
    reason: reason.optional(),
    childRunId: z.string().optional(),
    requestedAt: time,
    deadline: time.optional(),
  })
  .meta({ id: "ReviewRequest" });

const call = z.object({ name: z.string(), args: object });

const turn = z
  .object({
    turnId: z.string(),
    model: z.string(),
    protocol: z.string(),
    reasoning: z.string(),
    text: z.string(),
    calls: z.array(
      call.extend({
        callId: z.string(),
        providerId: z.string().optional(),
        status: z.enum(["pending", "completed", "failed"]),
        observation: z.unknown().optional(),
        childRunId: z.string().optional(),
        calls: z.array(z.unknown()).optional().describe("The calls of a script, in this same form."),
        startedAt: time.optional(),
        endedAt: time.optional(),
      }),
    ),
    verdict: z.object({ kind: z.string(), reason: z.string().optional() }).optional(),
    usage,
    startedAt: time,
    endedAt: time,
  })
  .meta({ id: "TraceTurn" });

export const result = z
  .object({
    id: z.string(),
    status,
    success: z.boolean(),
    output: z.unknown().optional(),
    reason: reason.optional(),
    reviews: z.array(review).optional(),
    resumable: z.literal(true).optional(),
    iterations: z.number(),
    toolCalls: z.array(call),
    toolsUsed: z.array(z.string()),
    usage,
    trace: z.array(turn),
  })
  .meta({ id: "Result" });

export const runInfo = z
  .object({
    id: z.string(),
    agent: z.string(),
    status,
    scope: z.string().optional(),
    job: z.string().optional(),
    key: z.unknown().optional(),
    thread: z.string().optional(),
    reason: reason.optional(),
    usage,
    createdAt: time,
    updatedAt: time,
    cursor: z.string(),
  })
  .meta({ id: "RunInfo" });

export const event = z
  .looseObject({
    type: z.string().describe("Such as `RUN_STARTED`, `TEXT_DELTA` or `RUN_FINISHED`. More may be added."),
    runId: z.string(),
    parentRunId: z.string().optional(),
    seq: z.number().optional().describe("Also the frame's `id`. Deltas are live only, and have none."),
    at: time,
  })
  .meta({ id: "RunEvent" });

const by = z.string().max(1000).optional().describe("Who decides. A name from `authorize` takes its place.");
const text = z.string().optional();

export const decision = z
  .discriminatedUnion("decision", [
    z.strictObject({ decision: z.literal("approve"), message: text, by }),
    z.strictObject({ decision: z.literal("deny"), reason: text, by }),
    z.strictObject({ decision: z.literal("edit"), args: object, by }),
    z.strictObject({ decision: z.literal("answer"), value: z.unknown(), by }),
    z.strictObject({ decision: z.literal("retry"), by }),
    z.strictObject({ decision: z.literal("happened"), result: z.unknown().optional(), by }),
    z.strictObject({ decision: z.literal("abandon"), reason: text, by }),
  ])
  .meta({ id: "Decision" });
