// Before revision 2026-07-28, a server asks its question in the middle of a call, and keeps the call open. This makes
// that look like the newer way: the client's request ends with the question, and a later one brings the answer. In
// between, the call is held here, where no timer of the client package keeps the process alive for it.
import type {
  JSONRPCMessage,
  JSONRPCRequest,
  MessageExtraInfo,
  RequestId,
  Transport,
  TransportSendOptions,
} from "@modelcontextprotocol/client";
import { randomId } from "../../core/ids.ts";
import type { JsonObject } from "../../core/json.ts";

const HOLD_MS = 3_600_000;
const MAX_HELD = 100;
const INVALID_REQUEST = -32600;

/** The key, in a result, of the question with which a call is held. */
export const QUESTION = "treadle/question";
/** The key, in a request's parameters, of the answer that a held call goes on with. */
export const ANSWER = "treadle/answer";

export interface HeldQuestion {
  /** Names the held call. */
  handle: string;
  params: JsonObject;
}

interface HeldAnswer {
  handle: string;
  response: JsonObject;
}

/** An answer came for a call that is not held here, or not any more. */
export class CallNotHeld extends Error {}

interface OpenCall {
  /** The id by which the server knows the call. */
  id: RequestId;
  /** The client's request that waits for it. There is none while the call is held. */
  waiter: RequestId | undefined;
  /** Rejects if the call's response is cut off. */
  sent: Promise<void>;
  /** The first is the one that has been passed on. */
  questions: JSONRPCRequest[];
  hold?: { handle: string; timer: NodeJS.Timeout };
}

export class HeldCalls {
  /** Set once a question has come that could have been any of several calls'. */
  sawAmbiguousQuestion = false;
  readonly #calls = new Map<RequestId, OpenCall>();
  readonly #send: Transport["send"];
  readonly #deliver: NonNullable<Transport["onmessage"]>;

  /** Puts itself between a connected client and its transport. `askingCall` says on which request's stream a message came. */
  constructor(transport: Transport, askingCall: () => RequestId | undefined) {
    this.#send = transport.send.bind(transport);
    this.#deliver = transport.onmessage ?? (() => {});
    transport.send = (message, options) => this.#fromClient(message, options);
    transport.onmessage = (message, extra) => this.#fromServer(message, extra, askingCall());
  }

  async #fromClient(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void> {
    if (!("method" in message)) return this.#send(message, options);
    if (message.method === "notifications/cancelled") {
      const call = this.#find(({ waiter }) => waiter === message.params?.requestId);
      if (!call) return this.#send(message, options);
      this.#forget(call);
      return this.#send({ ...message, params: { ...message.params, requestId: call.id } }, options);
    }
    if (message.method !== "tools/call" || !("id" in message)) return this.#send(message, options);
    const answer = message.params?.[ANSWER] as HeldAnswer | undefined;
    if (answer) return this.#resume(answer, message.id);
    const call: OpenCall = { id: message.id, waiter: message.id, sent: this.#send(message, options), questions: [] };
    this.#calls.set(call.id, call);
    call.sent.catch(() => this.#forget(call));
    return call.sent;
  }

  async #resume({ handle, response }: HeldAnswer, waiter: RequestId): Promise<void> {
    const call = this.#find(({ hold }) => hold?.handle === handle);
    const question = call?.questions[0];
    if (!call || !question) throw new CallNotHeld();
    clearTimeout(call.hold?.timer);
    call.hold = undefined;
    call.waiter = waiter;
    call.questions.shift();
    this.#passOnQuestion(call);
    try {
      await this.#send({ jsonrpc: "2.0", id: question.id, result: response });
    } catch {
      // The server may have had the answer, and in any case has begun the call.
      this.#giveUp(call);
      throw new CallNotHeld();
    }
    return call.sent;
  }

  #fromServer(message: JSONRPCMessage, extra: MessageExtraInfo | undefined, askedBy: RequestId | undefined): void {
    if (!("method" in message)) {
      const call = message.id === undefined ? undefined : this.#calls.get(message.id);
      if (call) this.#forget(call);
      if (call?.waiter !== undefined) this.#deliver({ ...message, id: call.waiter }, extra);
      else if (!call) this.#deliver(message, extra);
    } else if (message.method === "elicitation/create" && "id" in message) this.#takeQuestion(message, askedBy);
    else {
      const withdrawn = message.method === "notifications/cancelled" ? message.params?.requestId : undefined;
      const call = this.#find(({ questions }) => questions.some(({ id }) => id === withdrawn));
      if (call) this.#giveUp(call);
      else this.#deliver(message, extra);
    }
  }

  /** Runs share a connection, so a question goes to a call only if it can be no other's. */
  #takeQuestion(question: JSONRPCRequest, askedBy: RequestId | undefined): void {
    const [call, another] = [...this.#calls.values()].filter(({ id, waiter }) =>
      askedBy === undefined ? waiter !== undefined : id === askedBy,
    );
    if (call && !another) {
      call.questions.push(question);
      this.#passOnQuestion(call);
    } else if (another) {
      this.sawAmbiguousQuestion = true;
      this.#refuse(question, "Several calls were under way, so the question could not be asked. Make the call again.");
    } else this.#refuse(question, "A question can be asked only during a tool call, and one at a time.");
  }

  #passOnQuestion(call: OpenCall): void {
    const { waiter, questions } = call;
    if (waiter === undefined || !questions[0]) return;
    const held = [...this.#calls.values()].filter(({ hold }) => hold);
    if (held[0] && held.length >= MAX_HELD) this.#giveUp(held[0]);
    call.waiter = undefined;
    call.hold = { handle: randomId(16), timer: setTimeout(() => this.#giveUp(call), HOLD_MS).unref() };
    const question = { handle: call.hold.handle, params: questions[0].params ?? {} };
    this.#deliver({ jsonrpc: "2.0", id: waiter, result: { content: [], [QUESTION]: question } });
  }

  /** The questions get an error, since a server may take "cancel" as leave to go on with its defaults. */
  #giveUp(call: OpenCall): void {
    this.#forget(call);
    this.#tell({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: call.id } });
    for (const question of call.questions) this.#refuse(question, "Nobody has answered in time.");
  }

  #forget(call: OpenCall): void {
    clearTimeout(call.hold?.timer);
    this.#calls.delete(call.id);
  }

  #find(test: (call: OpenCall) => boolean): OpenCall | undefined {
    return [...this.#calls.values()].find(test);
  }

  #refuse({ id }: JSONRPCRequest, message: string): void {
    this.#tell({ jsonrpc: "2.0", id, error: { code: INVALID_REQUEST, message } });
  }

  /** A server that cannot be told is gone, and the next request finds that out. */
  #tell(message: JSONRPCMessage): void {
    this.#send(message).catch(() => {});
  }
}
