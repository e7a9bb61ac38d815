// One tool call of an MCP client: it starts a run or goes back to one, and follows it until there is something to tell.
import type { CallToolResult, ElicitResult, InputRequiredResult, ServerContext } from "@modelcontextprotocol/server";
import { messageOf } from "../../core/errors.ts";
import type { RunEvent } from "../../core/events.ts";
import { asText, type JsonObject } from "../../core/json.ts";
import type { Result } from "../../core/result.ts";
import type { ReviewRequest } from "../../core/review.ts";
import type { RunRow } from "../../core/store.ts";
import { clip } from "../../core/text.ts";
import { type Launched, launch, relaunch } from "../../runtime/runs.ts";
import { advanceWithEvents } from "../advance.ts";
import type { Caller } from "../caller.ts";
import { cancelAs, decideAs, visibleRequest } from "../decisions.ts";
import { checked } from "../reading.ts";
import { isRefusal, problemOf, refusal } from "../refusals.ts";
import { name } from "../schemas.ts";
import type { Service } from "../service.ts";
import { formOf } from "./forms.ts";
import { errorResult, isForCaller, stillRunning, toolResultOf } from "./results.ts";
import type { Sdk } from "./sdk.ts";
import { ANSWER, CANCEL, checkArguments, type ServedTool } from "./tools.ts";

/** How long a client of the older revisions is given to have a form filled in. */
const FORM_TIMEOUT_MS = 600_000;
const MAX_PROGRESS_LENGTH = 500;

/** Who is calling, and how long they wait. */
export interface McpCaller {
  caller: Caller;
  scope: string | undefined;
  waitMs: number;
}

export interface CallContext extends McpCaller {
  sdk: Sdk;
  service: Service;
  request: ServerContext["mcpReq"];
  /** How the client shows a form: from a result, as in revision 2026-07-28, or in the middle of the call. */
  forms: "in_result" | "in_call" | undefined;
  /** Over HTTP in revision 2026-07-28, hanging up is how a client cancels. Elsewhere it says nothing. */
  cancelsByClosing: boolean;
}

export class ToolCall {
  readonly #context: CallContext;
  /** The caller for what the calling model does. It never has a role. */
  readonly #model: { service: Service; caller: Caller };
  /** The caller for what the client's user does in a form. */
  readonly #user: { service: Service; caller: Caller };
  #row: RunRow | undefined;
  #progress = 0;

  constructor(context: CallContext) {
    const { service, caller } = context;
    this.#context = context;
    this.#model = { service, caller: caller.withRoles("none") };
    this.#user = { service, caller: caller.withRoles("named") };
  }

  async run(tool: ServedTool, args: JsonObject): Promise<CallToolResult | InputRequiredResult> {
    const { service, request } = this.#context;
    const onAbort = (): void => this.#onCallAborted();
    try {
      await checkArguments(tool, args);
      if (tool.listed.name === CANCEL) return await this.#cancel(args.runId as string);
      const launched = await service.worker.admit(() => this.#open(tool, args));
      // Giving up a call that only went back to a run leaves the run alone.
      if (tool.agent && request.signal.aborted) onAbort();
      else if (tool.agent) request.signal.addEventListener("abort", onAbort);
      return await this.#follow(launched);
    } catch (error) {
      if (!isRefusal(error))
        service.host.notify({ text: `The MCP tool ${tool.listed.name} failed: ${messageOf(error)}` });
      return errorResult(problemOf(error), this.#row?.id);
    } finally {
      request.signal.removeEventListener("abort", onAbort);
    }
  }

  async #open({ listed, agent }: ServedTool, args: JsonObject): Promise<Launched> {
    const { service, caller, scope, request } = this.#context;
    // The state is the run's id. It needs no signature, since it gives no more than resume_run does.
    const askedFor = request.requestState<string>();
    if (askedFor !== undefined) {
      const row = await this.#find(askedFor);
      for (const [id, response] of Object.entries(request.inputResponses ?? {}))
        await this.#takeForm(row, id, response);
      return this.#relaunch(row);
    }
    if (agent) {
      const own = { scope, context: caller.context(undefined), memoryKey: caller.memoryKey(undefined) };
      const options = { ...service.call, budget: service.options.budget, ...own };
      const launched = await launch(service.host, agent.agent, agent.inputOf(args), options);
      this.#row = launched.row;
      return launched;
    }
    return this.#relaunch(listed.name === ANSWER ? await this.#answer(args) : await this.#find(args.runId as string));
  }

  async #find(id: string): Promise<RunRow> {
    const { service, scope } = this.#context;
    const row = await service.host.mustFind(checked("run's id", name, id), scope);
    if (row.parent !== null) throw refusal("not_resumable", `Run "${id}" is a child run. Give the one at the top.`);
    service.agent(row.agent);
    this.#row = row;
    return row;
  }

  #relaunch(row: RunRow): Promise<Launched> {
    const { service } = this.#context;
    return relaunch(service.host, service.agent(row.agent), row, service.call);
  }

  async #requestOf(id: string): Promise<ReviewRequest> {
    const request = await visibleRequest(this.#model, id);
    // An operator sees every scope, and this connection is to one.
    if (request.scope !== this.#context.scope) throw refusal("review_not_found", `There is no request "${id}".`);
    return request;
  }

  async #answer({ requestId, value }: JsonObject): Promise<RunRow> {
    const request = await this.#requestOf(requestId as string);
    const row = await this.#find(request.runId);
    if (!isForCaller(request)) throw refusal("forbidden", "This request is for a person to decide.");
    const outcome = await decideAs(this.#model, request, { decision: "answer", value });
    if (outcome === "applied") return row;
    throw outcome === "already_decided"
      ? refusal(outcome, "This question had already been answered, so your answer was not used.")
      : refusal("expired", "This question's deadline has passed, or its run has ended.");
  }

  /** If someone else has decided first, the run shows what came of their decision. */
  async #takeForm(row: RunRow, id: string, response: unknown): Promise<void> {
    const { sdk } = this.#context;
    const request = await this.#requestOf(id);
    if (request.runId !== row.id) throw refusal("review_not_found", `Run "${row.id}" has no request "${id}".`);
    if (!sdk.isSpecType.ElicitResult(response))
      throw refusal("invalid_decision", `The response to "${id}" is not that of a form.`);
    const decision = formOf(sdk, request).decisionOf(response as ElicitResult);
    if (decision) await decideAs(this.#user, request, decision);
  }

  async #cancel(runId: string): Promise<CallToolResult> {
    const result = await cancelAs(this.#model, await this.#find(runId));
    return { ...toolResultOf(result), isError: result.status !== "cancelled" && !result.success };
  }

  #onCallAborted(): void {
    const { sdk, service, request, cancelsByClosing } = this.#context;
    const { reason } = request.signal;
    const wasClosed = reason instanceof sdk.SdkError && reason.code === sdk.SdkErrorCode.ConnectionClosed;
    if (!this.#row || service.host.engine.closing || (wasClosed && !cancelsByClosing)) return;
    const cancelling = cancelAs(this.#model, this.#row, "The MCP client cancelled its call.");
    service.host.inBackground(`Run "${this.#row.id}" was not cancelled`, cancelling);
  }

  async #follow(first: Launched): Promise<CallToolResult | InputRequiredResult> {
    const { sdk, service, request, forms } = this.#context;
    const { row } = first;
    /** A form that was closed is not shown again in the same call. */
    const shown = new Set(Object.keys(request.inputResponses ?? {}));
    for (let launched = first; ; launched = await service.worker.admit(() => this.#relaunch(row))) {
      const result = await this.#advance(launched);
      if (!result) return stillRunning(row.id);
      const open = (result.reviews ?? []).filter(({ role }) => this.#user.caller.hasRole(role));
      if (!forms || open.length === 0 || open.some(({ id }) => shown.has(id))) return toolResultOf(result);
      if (forms === "in_result") {
        const asked = open.map((each) => [each.id, { method: "elicitation/create", params: formOf(sdk, each).params }]);
        return sdk.inputRequired({ inputRequests: Object.fromEntries(asked), requestState: row.id });
      }
      for (const each of open) {
        shown.add(each.id);
        const response = await request
          .send(
            { method: "elicitation/create", params: formOf(sdk, each).params },
            { timeout: FORM_TIMEOUT_MS, signal: request.signal },
          )
          .catch(() => undefined);
        if (!response) return toolResultOf(result);
        await this.#takeForm(row, each.id, response);
      }
    }
  }

  /** Resolves to nothing if the client's time is up first. The run goes on. */
  #advance(launched: Launched): Promise<Result | undefined> {
    const { service, waitMs } = this.#context;
    const since = Date.now();
    const events = advanceWithEvents(service, launched);
    return new Promise((resolve, reject) => {
      let isLate = false;
      const timer = setTimeout(() => {
        isLate = true;
        resolve(undefined);
      }, waitMs);
      const read = async (): Promise<Result | undefined> => {
        let result: Result | undefined;
        for await (const event of events) {
          if (isLate) break;
          if (event.type === "RUN_FINISHED") result = event.result;
          else if (event.at >= since || launched.isNew) this.#report(event);
        }
        return result;
      };
      read()
        .then(resolve, reject)
        .finally(() => clearTimeout(timer));
    });
  }

  #report(event: RunEvent): void {
    const { request } = this.#context;
    const progressToken = request._meta?.progressToken;
    const message = progressToken !== undefined && progressOf(event);
    if (!message) return;
    const params = { progressToken, progress: ++this.#progress, message: clip(message, MAX_PROGRESS_LENGTH) };
    // A client that has gone no longer needs to know.
    request.notify({ method: "notifications/progress", params }).catch(() => {});
  }
}

function progressOf(event: RunEvent): string | undefined {
  switch (event.type) {
    case "RUN_STARTED":
      return `Started run ${event.runId}`;
    case "AGENT_TURN_STARTED":
      return "Asking the model";
    case "TOOL_EXECUTION_STARTED":
      return `Calling ${event.tool}`;
    case "TOOL_PROGRESS":
      return `${event.tool}: ${asText(event.data)}`;
    case "ACTION_STARTED":
      return `Running ${event.action}`;
    default:
      return undefined;
  }
}
