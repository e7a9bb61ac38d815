import type { z } from "zod";
import type { Awaitable } from "../core/tool.ts";
import type { Caller } from "./caller.ts";
import type { Service } from "./service.ts";

/** The names in a path's braces. `{name*}` takes the rest of the path. */
type ParamsOf<Path extends string> = Path extends `${string}{${infer Name}}${infer Rest}`
  ? (Name extends `${infer Bare}*` ? Bare : Name) | ParamsOf<Rest>
  : never;

/** A request that has been let in, with its parts read and checked. */
export interface RouteRequest<Param extends string = string, Query = unknown, Body = unknown> {
  request: Request;
  service: Service;
  caller: Caller;
  params: Record<Param, string>;
  query: Query;
  body: Body;
}

/** One kind of answer. A `schema` with no `type` is JSON. */
export interface Answer {
  description: string;
  schema?: z.ZodType;
  type?: string;
}

/** One entry of the route table, from which both the routing and the OpenAPI document are made. */
export interface Route<Path extends string = string, Query = unknown, Body = unknown> {
  method: "GET" | "POST";
  path: Path;
  /** The `operationId`. A route without one, such as a static file's, is left out of the document. */
  name?: string;
  summary: string;
  /** Needs no authorization. Its caller is a stranger, who has no scope. */
  open?: true;
  query?: z.ZodType<Query>;
  body?: z.ZodType<Body>;
  /** Its body has room for `maxUploadBytes` of files, besides `maxBodyBytes`. */
  takesFiles?: true;
  /** Request headers that it reads, with what each means. */
  headers?: Readonly<Record<string, string>>;
  /** By status. A text alone describes an error. */
  answers: Readonly<Record<number, string | Answer | readonly Answer[]>>;
  /** Resolves to a `Response`, or to a value that is sent as JSON with status 200. */
  handle(call: RouteRequest<ParamsOf<Path>, Query, Body>): Awaitable<object>;
}

export function route<const Path extends string, Query = undefined, Body = undefined>(
  definition: Route<Path, Query, Body>,
): Route {
  return definition as unknown as Route;
}

/** The values in a path's braces, still encoded, or nothing if it is another path. */
export function match(template: string, path: string): Record<string, string> | undefined {
  const [wanted, given] = [template.split("/"), path.split("/")];
  const params: Record<string, string> = {};
  for (const [index, part] of wanted.entries()) {
    const value = given[index];
    if (part.endsWith("*}") && value) return { ...params, [part.slice(1, -2)]: given.slice(index).join("/") };
    if (part.startsWith("{") && value) params[part.slice(1, -1)] = value;
    else if (part !== value) return undefined;
  }
  return wanted.length === given.length ? params : undefined;
}
