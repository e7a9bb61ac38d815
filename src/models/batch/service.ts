// A provider's batch API: many requests at once, answered within a day, for less.

import type { BatchItem, BatchOutcome } from "../../core/facts.ts";
import type { Json } from "../../core/json.ts";
import type { Model, ModelReply, ModelRequest } from "../../core/model.ts";
import { clip } from "../../core/text.ts";
import type { ModelResponse, Server } from "../wire/http.ts";

export interface WireRequest {
  endpoint: BatchItem["endpoint"];
  body: string;
}

export type WireResponse = Extract<BatchOutcome, { status: number }>;

/** What is known of a batch before it is made, by which it can be found if its id is lost. */
export interface BatchIntent {
  token: string;
  count: number;
  at: number;
}

export interface BatchStatus {
  ended: boolean;
  /** The requests that have an outcome. */
  done: number;
  /** The provider took none of it, since its queue had no room for so much. */
  tooLarge?: boolean;
  /** Why the whole batch failed. */
  problem?: string;
  /** Once it has ended. Outcomes come in any order, and some may be missing. */
  read(take: (id: string, outcome: BatchOutcome) => Promise<void> | undefined): Promise<void>;
}

export interface BatchApi {
  maxRequests: number;
  create(
    intent: BatchIntent,
    endpoint: WireRequest["endpoint"],
    items: readonly { id: string; body: string }[],
  ): Promise<string>;
  /** The batches that may be this one. Unless that is `certain`, only their results can tell. */
  find(intent: BatchIntent): Promise<{ ids: string[]; certain: boolean }>;
  status(id: string): Promise<BatchStatus>;
  cancel(id: string): Promise<unknown>;
}

export interface BatchService {
  /** Throws if there is no key. */
  api(): BatchApi;
  /** Reads the reply out of the responses so far. If they do not hold one, it gives the request that has to be sent. */
  generate(request: ModelRequest, responses: readonly WireResponse[]): Promise<ModelReply | WireRequest>;
}

const BATCHES = Symbol.for("treadle.batches");

export function withBatches(model: Model, service: BatchService | undefined): Model {
  return Object.assign(model, { [BATCHES]: service });
}

export function batchServiceOf(model: Model): BatchService | undefined {
  return (model as { [BATCHES]?: BatchService })[BATCHES];
}

export const batchModelName = ({ provider, name }: Model): string => `${provider}:${name}`;

/** Our clock and the provider's may differ by this much. */
export const CLOCK_MARGIN_MS = 15 * 60_000;

/** Posts the body, or gets the path if there is none. */
export async function requestJson<Answer>(
  server: Server,
  path: string,
  body?: string | Buffer,
  query: Record<string, string> = {},
): Promise<Answer> {
  const url = server.url(path);
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
  const response = await server.send(url, body);
  return parsed(await response.text(), response) as Answer;
}

export async function readJsonLines<Line>(
  server: Server,
  path: string,
  take: (line: Line) => Promise<void> | undefined,
): Promise<void> {
  const response = await server.send(server.url(path), undefined);
  await response.lines(async (line) => {
    if (line.trim() !== "") await take(parsed(line, response) as Line);
    return false;
  });
}

function parsed(text: string, response: Pick<ModelResponse, "broken">): Json {
  try {
    return JSON.parse(text);
  } catch {
    throw response.broken("did not answer with whole JSON.");
  }
}

/** A temporary error is no response, so that its request goes in another batch. */
export function outcomeOf(status: number, body: Json): BatchOutcome {
  const isTemporary = status >= 500 || status === 429 || status === 408;
  return isTemporary
    ? { failed: `the provider answered ${status}: ${clip(JSON.stringify(body), 300)}` }
    : { status, body };
}
