// A turn whose request goes in a provider's batch. The run parks, and the job posts the response to it: see jobs/batch.
import type { BatchItem } from "../../core/facts.ts";
import type { ModelRequest } from "../../core/model.ts";
import type { Io } from "../../core/program.ts";
import { costOf } from "../../core/usage.ts";
import { type BatchService, batchModelName, batchServiceOf } from "../../models/batch/service.ts";
import { type CountedReply, checkedReply, countedReply } from "../../models/connection/checked-reply.ts";
import { UnusableReply } from "../../models/connection/unusable-reply.ts";
import { estimateRequest } from "../../models/tokens.ts";
import type { ReactSession, ReadyModel } from "../session.ts";
import type { State } from "../state.ts";

/** The tokens that a budget sets aside for a reply with no `maxTokens`, until the job has had one of its kind. */
const USUAL_REPLY = 1000;

/** The named value that says whether a job's requests go in batches. It is false while a job that did is collecting them. */
export const jobBatchName = (scope: string, job: string): string => `batch:${JSON.stringify([scope, job])}`;

/** Replies that are likely to be of a similar length. The turn matters, since a call is often far shorter than an answer. */
export const replyKind = (agent: string, model: string, turn: number): string => JSON.stringify([agent, model, turn]);

export const batchBodyName = (waitId: string): string => `batch-body:${waitId}`;

/** Whether the request that was asked has a response, which is paid for and must be read before anything else. */
export function hasBatchResponse({ asked, batch }: State): boolean {
  return asked !== undefined && batch?.answered === true;
}

export function batchServiceFor(
  { io, state, config }: ReactSession,
  { connection }: ReadyModel,
): Promise<BatchService | undefined> | BatchService | undefined {
  const service = io.top.job === null ? undefined : batchServiceOf(connection.model);
  if (!service || hasBatchResponse(state)) return service;
  // The job has to find the model again, which it cannot if only `prepareStep` names it.
  const isKnown = [...config.models, ...(config.strongerModels ?? [])].some((model) => model.connection === connection);
  return isKnown && !state.batch?.unbatched ? isBatched(io).then((yes) => (yes ? service : undefined)) : undefined;
}

async function isBatched(io: Pick<Io, "top" | "value">): Promise<boolean> {
  return (await io.value(jobBatchName(io.top.scope, io.top.job as string))) === true;
}

/** Throws once it has parked the run, so as to leave any middleware. */
export async function sendInBatch(
  { io, state }: ReactSession,
  { connection, price }: ReadyModel,
  service: BatchService,
  request: ModelRequest,
  onUnusableReply: (reply: CountedReply) => void,
): Promise<CountedReply> {
  const outcome = await service.generate(request, state.batch?.responses ?? []).catch((error) => {
    if (error instanceof UnusableReply) onUnusableReply(countedReply(request, error.reply));
    throw error;
  });
  if (!("endpoint" in outcome)) return checkedReply(connection.model.name, request, outcome);
  const { endpoint, body } = outcome;
  const { maxTokens } = request.sampling;
  const inputTokens = estimateRequest(request);
  const costWith = (outputTokens: number): number =>
    price ? costOf({ inputTokens, outputTokens }, price, { batch: true }) : 0;
  const tokens = maxTokens ?? USUAL_REPLY;
  const kind = replyKind(io.run.agent, connection.model.name, state.turns.length);
  const batch: BatchItem = {
    model: batchModelName(connection.model),
    endpoint,
    bytes: Buffer.byteLength(body),
    tokens: inputTokens + tokens,
    cost: costWith(tokens),
    reply: { kind, tokens, cost: costWith(tokens) - costWith(0), ...(maxTokens !== undefined && { isLimit: true }) },
  };
  const name = batchBodyName(io.waitFor({ batch }));
  // Keeping it has it deleted with the run, if that is cancelled first.
  io.keep(name, body);
  throw new Error("The request waits for a batch.");
}
