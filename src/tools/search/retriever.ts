import { isObject } from "../../core/json.ts";
import type { Awaitable, ToolContext } from "../../core/tool.ts";
import { DOCUMENT_FORMS, type Passage, passageOf, type SearchDocument } from "./passages.ts";

type Found = Awaitable<readonly SearchDocument[]>;

/** Your own search: a function, or a retriever or vector store shaped like LangChain's. */
export type Retriever =
  | ((query: string, ctx: ToolContext & { limit: number }) => Found)
  | { invoke(query: string, config: { signal: AbortSignal }): Found }
  | { similaritySearch(query: string, limit: number): Found }
  | { getRelevantDocuments(query: string): Found };

export function isRetriever(value: unknown): boolean {
  const methods = isObject(value) ? [value.invoke, value.similaritySearch, value.getRelevantDocuments] : [value];
  return methods.some((method) => typeof method === "function");
}

export async function retrieve(
  retriever: Retriever,
  query: string,
  limit: number,
  ctx: ToolContext,
): Promise<Passage[]> {
  const found = await ask(retriever, query, limit, ctx);
  const passages = Array.isArray(found) ? found.slice(0, limit).map(passageOf) : [undefined];
  if (passages.every((passage) => passage !== undefined)) return passages;
  throw new Error(`The retriever must return an array in which each item is ${DOCUMENT_FORMS}.`);
}

function ask(retriever: Retriever, query: string, limit: number, ctx: ToolContext): Found {
  if (typeof retriever === "function") return retriever(query, { ...ctx, limit });
  if ("invoke" in retriever) return retriever.invoke(query, { signal: ctx.signal });
  if ("similaritySearch" in retriever) return retriever.similaritySearch(query, limit);
  return retriever.getRelevantDocuments(query);
}
