// A request as a form that an MCP client shows to its user, and what they did with it as a decision.

import type { ElicitRequestFormParams, ElicitResult } from "@modelcontextprotocol/server";
import { asText, type JsonObject } from "../../core/json.ts";
import { DECISIONS, type Decision, type ReviewRequest } from "../../core/review.ts";
import { parseJson } from "../reading.ts";
import { refusal } from "../refusals.ts";
import type { Sdk } from "./sdk.ts";

type Content = NonNullable<ElicitResult["content"]>;

export interface Form {
  params: ElicitRequestFormParams;
  /** Nothing if the user closed the form without choosing. */
  decisionOf(response: ElicitResult): Decision | undefined;
}

export function formOf(sdk: Sdk, request: ReviewRequest): Form {
  const { schema, read } = fieldsOf(sdk, request);
  return {
    params: { mode: "form", message: messageOf(request), requestedSchema: schema } as ElicitRequestFormParams,
    decisionOf({ action, content = {} }) {
      if (action === "cancel") return undefined;
      return action === "accept" ? read(content) : { decision: request.kind === "interrupted" ? "abandon" : "deny" };
    },
  };
}

/** A person has to see what they approve, so nothing is cut. */
function messageOf({ kind, message, tool, args = {}, result }: ReviewRequest): string {
  const call = tool && Object.keys(args).length > 0 && `${tool} ${JSON.stringify(args)}`;
  return [message, call, kind === "result" && asText(result ?? null)].filter(Boolean).join("\n\n");
}

function fieldsOf(sdk: Sdk, { kind, schema }: ReviewRequest): { schema: JsonObject; read(content: Content): Decision } {
  const single = (name: string, field: object): JsonObject =>
    ({ type: "object", properties: { [name]: field }, required: [name] }) as JsonObject;
  if (kind === "interrupted") {
    const field = { type: "string", title: "Run it again, say that it happened, or give it up", enum: DECISIONS[kind] };
    return { schema: single("decision", field), read: ({ decision }) => ({ decision }) as Decision };
  }
  if (kind !== "input") {
    return {
      schema: single("approve", { type: "boolean", title: "Approve" }),
      read({ approve }) {
        if (typeof approve !== "boolean") throw refusal("invalid_decision", 'The form needs "approve": true or false.');
        return { decision: approve ? "approve" : "deny" };
      },
    };
  }

  // A form has only flat fields, so any other answer is typed as JSON.
  const isFlat = (requestedSchema: JsonObject): boolean =>
    sdk.isSpecType.ElicitRequestFormParams({ message: "", requestedSchema });
  const answer = (value: unknown): Decision => ({ decision: "answer", value });
  const { $schema: _, ...wanted } = (schema ?? { type: "string" }) as JsonObject;
  const whole = { type: wanted.type, properties: wanted.properties, required: wanted.required ?? [] } as JsonObject;
  if (isFlat(whole)) return { schema: whole, read: answer };
  if (isFlat(single("answer", wanted)))
    return { schema: single("answer", wanted), read: (content) => answer(content.answer) };
  return {
    schema: single("json", { type: "string", title: "The answer as JSON", description: JSON.stringify(wanted) }),
    read({ json }) {
      try {
        return answer(parseJson(String(json)));
      } catch (error) {
        throw refusal("invalid_decision", `The answer is not JSON: ${(error as Error).message}`);
      }
    },
  };
}
