// OpenAI's Batch API: the requests are a file, and so are the results and the errors.

import type { Json } from "../../core/json.ts";
import { type Server, serverAt } from "../wire/http.ts";
import { type BatchApi, CLOCK_MARGIN_MS, outcomeOf, readJsonLines, requestJson } from "./service.ts";

interface Batch {
  id: string;
  status: string;
  created_at: number;
  metadata?: Record<string, string> | null;
  request_counts?: { completed: number; failed: number };
  output_file_id?: string | null;
  error_file_id?: string | null;
  errors?: { data?: { code?: string; message?: string }[] } | null;
}

interface Line {
  custom_id: string;
  response?: { status_code: number; body: Json } | null;
  error?: { message?: string } | null;
}

const ENDED = ["completed", "failed", "expired", "cancelled"];

export function openaiBatches(apiKey: string, baseURL = "https://api.openai.com/v1"): BatchApi {
  const serverWith = (headers?: Record<string, string>): Server => serverAt(new URL(baseURL), { apiKey, headers });
  const server = serverWith();
  const pathOf = (id: string): string => `/batches/${encodeURIComponent(id)}`;

  return {
    maxRequests: 50_000,
    async create({ token }, { path }, items) {
      const endpoint = `/v1/${path.endsWith("/responses") ? "responses" : "chat/completions"}`;
      const lines = items.map(
        ({ id, body }) => `{"custom_id":"${id}","method":"POST","url":"${endpoint}","body":${body}}\n`,
      );
      const form = new FormData();
      form.set("purpose", "batch");
      form.set("file", new Blob(lines), `treadle-${token}.jsonl`);
      const upload = new Response(form);
      const uploader = serverWith({ "content-type": upload.headers.get("content-type") as string });
      const file = await requestJson<{ id: string }>(uploader, "/files", Buffer.from(await upload.arrayBuffer()));
      const batch = { input_file_id: file.id, endpoint, completion_window: "24h", metadata: { treadle: token } };
      return (await requestJson<Batch>(server, "/batches", JSON.stringify(batch))).id;
    },
    async find({ token, at }) {
      for (let after: string | undefined; ; ) {
        const page = await requestJson<{ data: Batch[]; has_more: boolean }>(server, "/batches", undefined, {
          limit: "100",
          ...(after && { after }),
        });
        const found = page.data.find(({ metadata }) => metadata?.treadle === token);
        const last = page.data.at(-1);
        if (found || !page.has_more || !last || last.created_at * 1000 < at - CLOCK_MARGIN_MS)
          return { ids: found ? [found.id] : [], certain: true };
        after = last.id;
      }
    },
    async status(id) {
      const {
        status,
        request_counts: counts,
        errors,
        output_file_id,
        error_file_id,
      } = await requestJson<Batch>(server, pathOf(id));
      const [error] = errors?.data ?? [];
      return {
        ended: ENDED.includes(status),
        done: (counts?.completed ?? 0) + (counts?.failed ?? 0),
        tooLarge: status === "failed" && error?.code === "token_limit_exceeded",
        problem:
          status === "completed" ? undefined : `the batch is ${status}${error?.message ? `: ${error.message}` : ""}`,
        async read(take) {
          for (const file of [output_file_id, error_file_id]) {
            if (!file) continue;
            await readJsonLines<Line>(
              server,
              `/files/${encodeURIComponent(file)}/content`,
              ({ custom_id, response, error }) =>
                take(
                  custom_id,
                  response
                    ? outcomeOf(response.status_code, response.body)
                    : { failed: error?.message ?? "it has no response" },
                ),
            );
          }
        },
      };
    },
    cancel: (id) => requestJson(server, `${pathOf(id)}/cancel`, "{}"),
  };
}
