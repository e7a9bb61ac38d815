import { z } from "zod";
import type { JsonSchema } from "../core/json.ts";
import type { Answer, Route } from "./route.ts";
import { problem } from "./schemas.ts";

type Convert = (schema: z.ZodType) => JsonSchema;

/** The OpenAPI 3.1 document of a route table. */
export function openApiOf(routes: readonly Route[], basePath: string): object {
  const schemas: Record<string, unknown> = {};
  const convert: Convert = (schema) => {
    // Inside an object, a named schema becomes a reference even at the top.
    const whole = z.toJSONSchema(z.object({ schema }), { io: "input", unrepresentable: "any" });
    const { $defs, properties } = JSON.parse(JSON.stringify(whole).replaceAll('"#/$defs/', '"#/components/schemas/'));
    Object.assign(schemas, $defs);
    return properties.schema;
  };
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes.filter(({ name }) => name)) {
    const path = route.path.replace("*}", "}");
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operationOf(route, convert) };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Treadle", version: "1" },
    servers: [{ url: basePath || "/" }],
    security: [{ token: [] }, {}],
    paths,
    components: { schemas, securitySchemes: { token: { type: "http", scheme: "bearer" } } },
  };
}

function operationOf(route: Route, convert: Convert): object {
  const { name, summary, open, body } = route;
  const answers = {
    ...((route.query || body) && { 400: "The request is not valid." }),
    ...(!open && { 401: "The credentials are missing or wrong." }),
    403: "The host, the origin or an option is not allowed.",
    ...(body && { 413: "The body is too large.", 415: "The body is not JSON." }),
    429: "The server is at one of its limits.",
    ...route.answers,
  };
  return {
    operationId: name,
    summary,
    ...(open && { security: [] }),
    parameters: parametersOf(route, convert),
    ...(body && {
      requestBody: {
        required: !body.safeParse({}).success,
        content: { "application/json": { schema: convert(body) } },
      },
    }),
    responses: Object.fromEntries(Object.entries(answers).map(([status, each]) => [status, responseOf(each, convert)])),
  };
}

function parametersOf({ path, query, headers = {} }: Route, convert: Convert): object[] {
  const text = { type: "string" };
  const { properties = {}, required = [] } = (query ? convert(query) : {}) as {
    properties?: Record<string, JsonSchema>;
    required?: string[];
  };
  return [
    ...[...path.matchAll(/\{(\w+)\*?\}/g)].map(([, name]) => ({ name, in: "path", required: true, schema: text })),
    ...Object.entries(properties).map(([name, { description, ...schema }]) => {
      return { name, in: "query", required: required.includes(name), description, schema };
    }),
    ...Object.entries(headers).map(([name, description]) => ({ name, in: "header", description, schema: text })),
  ];
}

function responseOf(given: Route["answers"][number], convert: Convert): object {
  const answers: Answer[] = typeof given === "string" ? [{ description: given, schema: problem }] : [given].flat();
  const content = answers
    .filter(({ schema, type }) => schema || type)
    .map(({ schema, type = "application/json" }) => [type, schema ? { schema: convert(schema) } : {}]);
  return {
    description: answers.map(({ description }) => description).join(" "),
    ...(content.length > 0 && { content: Object.fromEntries(content) }),
  };
}
