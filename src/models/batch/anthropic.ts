// Anthropic's Message Batches API.

import type { BatchOutcome } from "../../core/facts.ts";
import type { Json } from "../../core/json.ts";
import { type Server, serverAt } from "../wire/http.ts";
import { type BatchApi, CLOCK_MARGIN_MS, outcomeOf, readJsonLines, requestJson } from "./service.ts";

interface Batch {
  id: string;
  processing_status: string;
  created_at: string;
  request_counts: Record<string, number>;
}

interface Line {
  custom_id: string;
  result: { type: string; message?: Json; error?: { error?: { type?: string } } };
}

/** A result has only the type of its error. */
const STATUS_OF_ERROR: Readonly<Record<string, number>> = {
  invalid_request_error: 400,
  authentication_error: 401,
  billing_error: 402,
  permission_error: 403,
  not_found_error: 404,
  request_too_large: 413,
};

const PATH = "/messages/batches";

const totalOf = ({ request_counts }: Batch): number =>
  Object.values(request_counts).reduce((sum, count) => sum + count, 0);

function outcomeOfResult({ type, message, error }: Line["result"]): BatchOutcome {
  if (type === "succeeded") return { status: 200, body: message ?? null };
  return type === "errored"
    ? outcomeOf(STATUS_OF_ERROR[error?.error?.type ?? ""] ?? 500, (error ?? null) as Json)
    : { failed: `it is ${type}` };
}

/** Gateways give their address as Anthropic's own clients take it, which is without the version. */
export function withApiVersion(baseURL: string): string {
  return baseURL.replace(/(\/v1)?\/*$/, "/v1");
}

export function anthropicBatches(apiKey: string, baseURL = "https://api.anthropic.com"): BatchApi {
  const base = new URL(withApiVersion(baseURL));
  const serverWith = (beta?: string): Server =>
    serverAt(base, {
      headers: { "x-api-key": apiKey, "anthropic-version": "2023-06-01", ...(beta && { "anthropic-beta": beta }) },
    });
  const server = serverWith();
  const pathOf = (id: string): string => `${PATH}/${encodeURIComponent(id)}`;

  return {
    maxRequests: 100_000,
    async create(_, { beta }, items) {
      const requests = items.map(({ id, body }) => `{"custom_id":"${id}","params":${body}}`);
      return (await requestJson<Batch>(serverWith(beta), PATH, `{"requests":[${requests.join(",")}]}`)).id;
    },
    /** A batch can carry no mark of ours, so all of the right size and age are candidates. */
    async find({ count, at }) {
      const ids: string[] = [];
      for (let after_id: string | undefined; ; ) {
        const page = await requestJson<{ data: Batch[]; has_more: boolean }>(server, PATH, undefined, {
          limit: "1000",
          ...(after_id && { after_id }),
        });
        const recent = page.data.filter(({ created_at }) => Date.parse(created_at) >= at - CLOCK_MARGIN_MS);
        ids.push(...recent.filter((batch) => totalOf(batch) === count).map(({ id }) => id));
        if (!page.has_more || recent.length < page.data.length) return { ids, certain: false };
        after_id = page.data.at(-1)?.id;
      }
    },
    async status(id) {
      const batch = await requestJson<Batch>(server, pathOf(id));
      return {
        ended: batch.processing_status === "ended",
        done: totalOf(batch) - (batch.request_counts.processing ?? 0),
        read: (take) =>
          readJsonLines<Line>(server, `${pathOf(id)}/results`, ({ custom_id, result }) =>
            take(custom_id, outcomeOfResult(result)),
          ),
      };
    },
    cancel: (id) => requestJson(server, `${pathOf(id)}/cancel`, "{}"),
  };
}
