// Serves agents to Restate: a virtual object for each, whose one handler takes slices of a lane until it parks.

import { once } from "node:events";
import { createServer, type ServerHttp2Session } from "node:http2";
import type { AddressInfo } from "node:net";
import type { ObjectContext, ObjectOptions } from "@restatedev/restate-sdk";
import { messageOf } from "../core/errors.ts";
import type { Notice } from "../core/model.ts";
import { invalidOption } from "../core/options.ts";
import { loadOptional } from "../platform/optional.ts";
import { DAY_MS, within } from "../platform/timers.ts";
import { type Lane, serviceName } from "./lanes.ts";
import type { Slices } from "./slices.ts";

type Sdk = typeof import("@restatedev/restate-sdk");

/** Then the lane goes on in a new invocation, which keeps journals short and lets the balancer choose again. */
const STEPS_PER_INVOCATION = 50;
/** A later deadline is left to the sweep. */
const LONGEST_DELAY_MS = 365 * DAY_MS;
const RETENTION_MS = 600_000;
/** How long the last answers are given to go out. */
const LAST_ANSWERS_MS = 5000;

export interface EndpointOptions {
  agents: readonly string[];
  host: string;
  port: number;
  /** Restate's public keys. With any, a call that none of them has signed is refused. */
  identityKeys: readonly string[];
  /** How long a slice may take, with its last calls. */
  longestSliceMs: number;
  notify(notice: Notice): void;
}

export interface Endpoint {
  port: number;
  /** Resolves when the invocations that are under way have been answered. */
  close(): Promise<void>;
}

export async function loadSdk(): Promise<Sdk> {
  supplyWithResolvers();
  return loadOptional("@restatedev/restate-sdk", "A worker", () => import("@restatedev/restate-sdk"));
}

export async function listen(sdk: Sdk, storeId: string, slices: Slices, options: EndpointOptions): Promise<Endpoint> {
  const handle = handlerOf(sdk, storeId, slices, options);
  const sessions = new Set<ServerHttp2Session>();
  const server = createServer({ maxSessionMemory: 100 }, (request, response) => {
    request.stream.on("error", () => {});
    // Restate tries a refused call again. To HAProxy a 404 means "send no more", where a 503 would cut the calls under way.
    if (slices.draining) response.writeHead(request.url === "/health" ? 404 : 503).end("draining");
    else handle(request, response);
  });
  server.on("session", (session) => sessions.add(session.on("close", () => sessions.delete(session))));
  // A connection that cannot be accepted is one that Restate makes again.
  server.on("error", () => {});
  try {
    await once(server.listen(options.port, options.host), "listening");
  } catch (error) {
    const address = `${options.host}:${options.port}`;
    throw invalidOption(
      `The worker cannot listen on ${address} (${messageOf(error)}). Choose another --port or --host.`,
    );
  }
  return {
    port: (server.address() as AddressInfo).port,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      for (const session of sessions) session.close();
      await within(LAST_ANSWERS_MS, closed);
      for (const session of sessions) session.destroy();
    },
  };
}

function handlerOf(
  sdk: Sdk,
  storeId: string,
  slices: Slices,
  { agents, identityKeys, longestSliceMs, notify }: EndpointOptions,
): ReturnType<Sdk["createEndpointHandler"]> {
  const options: ObjectOptions = {
    inactivityTimeout: longestSliceMs,
    abortTimeout: longestSliceMs,
    journalRetention: RETENTION_MS,
    idempotencyRetention: RETENTION_MS,
    // By default Restate pauses an invocation after an hour of failures, and its key with it.
    retryPolicy: { initialInterval: 100, maxInterval: 2000, maxAttempts: 2 ** 31 - 1 },
  };
  const services = agents.map((agent) => {
    const service = serviceName(storeId, agent);
    async function wake(ctx: ObjectContext, lane: Lane): Promise<void> {
      if (!isLane(lane)) throw new sdk.TerminalError("wake takes { no } or { scope, key }.", { errorCode: 400 });
      const again = (delay?: number): void =>
        void ctx.genericSend({
          service,
          method: "wake",
          key: ctx.key,
          parameter: lane,
          inputSerde: sdk.serde.json,
          delay,
        });
      for (let steps = 0; steps < STEPS_PER_INVOCATION; steps++) {
        const { run, more, wakeInMs } = await ctx.run("slice", () =>
          slices.step(agent, lane, ctx.request().attemptCompletedSignal),
        );
        if (wakeInMs !== undefined) again(Math.min(wakeInMs, LONGEST_DELAY_MS));
        if (!more) return;
        // This worker began no slice: it is draining, or another has the run.
        if (run === undefined) break;
      }
      again();
    }
    return sdk.object({ name: service, handlers: { wake }, options });
  });
  try {
    return sdk.createEndpointHandler({
      services,
      identityKeys: identityKeys.length > 0 ? [...identityKeys] : undefined,
      logger({ level }, message) {
        const [text = ""] = String(message).split("\n");
        // A dropped connection is told of once for each call on it, and Restate makes those calls again.
        if (level === "error" && !text.includes("abort error")) notify({ text: `Restate: ${text}` });
      },
    });
  } catch (error) {
    if (identityKeys.length === 0) throw error;
    throw invalidOption("--identity-key takes the public key that Restate logs as it starts, like publickeyv1_….");
  }
}

function isLane(lane: Partial<Record<"no" | "scope" | "key", unknown>> | undefined): boolean {
  if (typeof lane !== "object" || lane === null) return false;
  const isText = (value: unknown): boolean => typeof value === "string" && !value.includes("\0");
  return "no" in lane ? Number.isSafeInteger(lane.no) : isText(lane.scope) && isText(lane.key);
}

/** The SDK uses it, and Node 20 lacks it. */
function supplyWithResolvers(): void {
  if ("withResolvers" in Promise) return;
  const value = (): object => {
    const settlers = {};
    const promise = new Promise((resolve, reject) => Object.assign(settlers, { resolve, reject }));
    return { promise, ...settlers };
  };
  Object.defineProperty(Promise, "withResolvers", { value, writable: true, configurable: true });
}
