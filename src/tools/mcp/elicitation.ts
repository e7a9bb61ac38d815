// A call during which the server asks questions. Each parks the run, and the call goes on when it has been decided.

import { setTimeout as sleep } from "node:timers/promises";
import type { CallToolResult } from "@modelcontextprotocol/client";
import { messageOf, TreadleError } from "../../core/errors.ts";
import type { Decided } from "../../core/facts.ts";
import { fingerprint } from "../../core/ids.ts";
import { isObject, type JsonObject, type JsonSchema, toJson } from "../../core/json.ts";
import type { Scrub } from "../../core/redact.ts";
import type { ToolContext } from "../../core/tool.ts";
import { continuationOf, isInScript } from "../pipeline/context.ts";
import { type ToolReturn, waiting } from "../returns.ts";
import { toToolReturn } from "./content.ts";
import { usableSchema } from "./schema.ts";

/** How long to wait before asking again, when a server wants to be called back and has no question. */
const POLL_MS = 250;

const LINK_ANSWER: JsonSchema = { type: "boolean", description: "Whether you have done what the link asks." };

/** What a server needs before it can finish a call. */
export interface InputRequest {
  /** By the key under which each is to be answered. */
  questions: Record<string, { method: string; params?: JsonObject }>;
  /** How the call goes on: by a request with the server's state, by the call that is held open, or from its start. */
  resume: { by: "request"; requestState?: string } | { by: "held"; handle: string } | { by: "restart" };
}

export interface AnsweredRequest extends InputRequest {
  responses: Record<string, Response>;
}

export type CallReply = { result: CallToolResult } | { needs: InputRequest } | { notHeld: true };

type Response = { action: "accept"; content?: JsonObject } | { action: "decline" | "cancel" };

/** What is stored while a question waits. */
interface Continuation {
  request: AnsweredRequest;
  /** The key of the question that waits. */
  asking: string;
  /** All of the call's, in order. `question` is a fingerprint. */
  answers: { question: string; response: Response }[];
}

interface ServerCall {
  /** Starts a sentence about the server. */
  title: string;
  isWrite: boolean;
  scrub: Scrub;
  send(answered: AnsweredRequest | undefined): Promise<CallReply>;
}

/** Resolves to what the tool returns: the call's result, or a wait for the answer to its next question. */
export async function callWithQuestions(call: ServerCall, ctx: ToolContext): Promise<unknown> {
  const { title, isWrite, scrub } = call;
  const continued = continuationOf(ctx);
  const stored =
    continued?.decided && withDecision(toJson(continued.state) as unknown as Continuation, continued.decided);
  const answers = stored?.answers ?? [];
  let request = stored?.request;
  let mayRestart = !isWrite || continued?.retried === true;
  /** The answers that a call which has been started anew has not yet asked for. */
  let reusable: Continuation["answers"] = [];

  for (;;) {
    for (const [key, { method, params = {} }] of Object.entries(request?.questions ?? {})) {
      if (!request || Object.hasOwn(request.responses, key)) continue;
      if (method !== "elicitation/create") throw new Error(`${title} needs ${method}, which Treadle does not offer.`);
      const question = fingerprintOf(params);
      const earlier = reusable.find((answer) => answer.question === question);
      if (earlier) {
        reusable = reusable.filter((answer) => answer !== earlier);
        request.responses[key] = earlier.response;
        continue;
      }
      // Many servers ask until they are answered, which would never end where nobody is there to.
      const refused = answers.find((answer) => answer.question === question && answer.response.action !== "accept");
      if (refused) throw unanswered(title, refused.response);
      return ask(call, params, { request, asking: key, answers });
    }

    const refusal = Object.values(request?.responses ?? {}).find(({ action }) => action !== "accept");
    if (refusal && request?.resume.by === "restart") throw unanswered(title, refusal);
    const reply = await call.send(request);
    if ("result" in reply) return toToolReturn(reply.result, scrub, isInScript(ctx));
    if ("needs" in reply) {
      request = { ...reply.needs, responses: {} };
      if (Object.keys(request.questions).length === 0) await sleep(POLL_MS, undefined, { signal: ctx.signal });
      continue;
    }
    if (refusal && isWrite) throw unanswered(title, refusal);
    if (!mayRestart) {
      throw new TreadleError(
        "outcome_unknown",
        `${title} no longer has the call that asked the question. A retry makes the call anew, with the same answers`,
      );
    }
    [mayRestart, request, reusable] = [false, undefined, answers];
  }
}

function withDecision(state: Continuation, { decision, expired }: Decided): Continuation {
  const { request, asking, answers } = state;
  const params = request.questions[asking]?.params ?? {};
  let response: Response = { action: expired ? "cancel" : "decline" };
  if (decision.decision === "answer" && decision.value !== false) {
    response =
      params.mode === "url" ? { action: "accept" } : { action: "accept", content: decision.value as JsonObject };
  }
  request.responses[asking] = response;
  answers.push({ question: fingerprintOf(params), response });
  return state;
}

function fingerprintOf({ message, requestedSchema, url }: JsonObject): string {
  return fingerprint([message ?? null, requestedSchema ?? null, url ?? null]);
}

function ask({ title, scrub }: ServerCall, params: JsonObject, continuation: Continuation): ToolReturn {
  try {
    const { message, schema } = scrub(toJson(questionOf(params))) as { message: string; schema: JsonSchema };
    return waiting({ for: "input", message, schema, continuation: toJson(continuation) });
  } catch (error) {
    throw new Error(`${title} asked a question that cannot be shown: ${messageOf(error)}.`);
  }
}

function questionOf({ mode, message, url, requestedSchema }: JsonObject): { message: string; schema: JsonSchema } {
  if (typeof message !== "string") throw new Error("it has no message");
  if (mode !== "url") {
    if (!isObject(requestedSchema)) throw new Error("it has no schema");
    return { message, schema: usableSchema(requestedSchema) };
  }
  const link = typeof url === "string" && URL.canParse(url) ? new URL(url) : undefined;
  if (!link || !/^https?:$/.test(link.protocol)) throw new Error("its link is not an http or https address");
  return { message: `${message}\n${link.href}`, schema: LINK_ANSWER };
}

function unanswered(title: string, { action }: Response): Error {
  const why = action === "cancel" ? "nobody answered before the deadline" : "it was declined";
  return new Error(
    `${title} asked a question, and ${why}. The call did not finish, but may have done a part of its work.`,
  );
}
