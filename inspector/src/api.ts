// The page's only way to the server. Paths are relative, so the server may be mounted anywhere.
import type { JsonObject, JsonSchema } from "../../src/core/json.ts";
import type { Decision, ReviewRequest } from "../../src/core/review.ts";
import type { PastRequest } from "../../src/react/turn/past-request.ts";
import type { ExportedRun } from "../../src/runtime/recorded/export.ts";
import type { ReplayReport } from "../../src/runtime/recorded/replay.ts";
import type {
  Check,
  Figures,
  JobInfo,
  Overview,
  Period,
  RecordPage,
  ReviewContext,
  ReviewState,
  RunDetail,
  RunPage,
  ScoredRecords,
  Viewer,
} from "../../src/server/inspector/shapes.ts";
import { type Query, search } from "./router.ts";

export interface AgentInfo {
  name: string;
  description?: string;
  input?: JsonSchema;
  fields: { required: string[]; optional: string[] };
}

export interface Attachment {
  name: string;
  mediaType: string;
  data: string;
}

export interface NewRun {
  agent: string;
  input: unknown;
  thread?: string;
  context?: JsonObject;
  files?: Attachment[];
}

export class ApiError extends Error {
  /** 0 if no answer came. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }

  /** Whether the server may have acted on the request all the same. */
  get isUnanswered(): boolean {
    return this.status === 0 || this.status >= 500;
  }

  /** Whether asking again may help. After a 401, the person may sign in. */
  get isTransient(): boolean {
    return this.isUnanswered || this.status === 429 || this.status === 401;
  }
}

export function asApiError(error: unknown): ApiError {
  return error instanceof ApiError ? error : new ApiError(0, error instanceof Error ? error.message : String(error));
}

const TOKEN = "treadle.token";
/** A request that hangs would otherwise end the polling that it belongs to. */
const TIMEOUT_MS = 60_000;

/** Told whether each request reached the server, and when one was refused for its credentials. */
export const connection = { onReach(_reached: boolean): void {}, onRefusal(): void {} };

/** Kept for as long as the tab is open. */
export const token = {
  get: (): string | null => sessionStorage.getItem(TOKEN),
  set: (value: string): void => sessionStorage.setItem(TOKEN, value),
  forget: (): void => sessionStorage.removeItem(TOKEN),
};

export const scope = new URLSearchParams(location.search).get("scope") || undefined;

export async function send(path: string, query: Query, init: RequestInit = {}): Promise<Response> {
  const [headers, sent] = [new Headers(init.headers), token.get()];
  if (sent) headers.set("authorization", `Bearer ${sent}`);
  const signal = init.signal === undefined ? AbortSignal.timeout(TIMEOUT_MS) : init.signal;
  const response = await fetch(`api/${path}${search(query)}`, { ...init, headers, signal }).catch(() => undefined);
  init.signal?.throwIfAborted();
  // A proxy answers 502 to 504 for a server that is down.
  connection.onReach(response !== undefined && (response.status < 502 || response.status > 504));
  if (!response) throw new ApiError(0, "The server cannot be reached.");
  if (response.ok) return response;
  if (response.status === 401 && sent === token.get()) connection.onRefusal();
  const body = await response.json().catch(() => undefined);
  throw new ApiError(response.status, body?.error?.message ?? `The server answered with status ${response.status}.`);
}

async function get<T>(path: string, query: Query = { scope }): Promise<T> {
  return (await send(path, query)).json();
}

async function post<T>(path: string, body: object, query: Query = { scope }, signal?: null): Promise<T> {
  const init = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body), signal };
  return (await send(path, query, init)).json();
}

const part = encodeURIComponent;

export const api = {
  viewer: (): Promise<Viewer> => get("inspector/viewer", {}),
  agents: (): Promise<{ agents: AgentInfo[] }> => get("agents", {}),
  overview: (period: Period, limit: number): Promise<Overview> =>
    get("inspector/figures", { scope, period, limit: String(limit) }),
  job: (job: string): Promise<Figures & JobInfo> => get(`inspector/jobs/${part(job)}`),
  records: (job: string, filter: Query): Promise<RecordPage> =>
    get(`inspector/jobs/${part(job)}/records`, { scope, ...filter }),
  scores: (job: string): Promise<{ scores?: ScoredRecords }> => get(`inspector/jobs/${part(job)}/scores`),
  download: async (job: string, format: string): Promise<Blob> =>
    (await send(`inspector/jobs/${part(job)}/download`, { scope, format }, { signal: null })).blob(),
  runs: (filter: Query): Promise<RunPage> => get("inspector/runs", { scope, ...filter }),
  run: (id: string): Promise<RunDetail> => get(`inspector/runs/${part(id)}`),
  request: (id: string, turnId: string): Promise<PastRequest> =>
    get(`inspector/runs/${part(id)}/requests/${part(turnId)}`),
  /** Without a chosen scope, those of every scope that the viewer may see. */
  reviews: (limit: number): Promise<{ reviews: ReviewRequest[]; next?: string }> =>
    get("reviews", { scope, allScopes: "true", limit: String(limit) }),
  reviewStates: (ids: string[]): Promise<ReviewState[]> => get("inspector/reviews/states", { ids: ids.join() }),
  reviewContexts: (ids: string[]): Promise<ReviewContext[]> => get("inspector/reviews/contexts", { ids: ids.join() }),
  checkDecision: (id: string, decision: Decision): Promise<Check> =>
    post(`inspector/reviews/${part(id)}/check`, decision, {}),
  decide: (id: string, decision: Decision): Promise<unknown> => post(`reviews/${part(id)}/decision`, decision, {}),
  checkInput: (agent: string, input: unknown): Promise<Check> =>
    post(`inspector/agents/${part(agent)}/check`, { input }, {}),
  start: (id: string, run: NewRun): Promise<unknown> => post("runs", { ...run, id, respond: "detach" }),
  resume: (id: string): Promise<unknown> => post(`runs/${part(id)}/resume`, { respond: "detach" }),
  cancel: (id: string): Promise<unknown> => post(`runs/${part(id)}/cancel`, {}),
  fork: (id: string, body: object): Promise<unknown> => post(`runs/${part(id)}/fork`, { ...body, respond: "detach" }),
  /** It is answered only when the replay has ended, so it has no time limit. */
  replay: (id: string, body: object): Promise<unknown> => post(`runs/${part(id)}/replay`, body, { scope }, null),
  differences: (id: string): Promise<ReplayReport> => get(`runs/${part(id)}/differences`),
  exported: (id: string): Promise<ExportedRun> => get(`runs/${part(id)}/export`),
  steer: (id: string, message: string): Promise<unknown> => post(`runs/${part(id)}/steer`, { message }),
  signal: (runId: string, signal: { id: string; name: string; value: unknown }): Promise<unknown> =>
    post(`runs/${part(runId)}/signal`, signal),
};
