// A worker's life: it listens, registers, sweeps, and drains when it is told to stop.
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, messageOf } from "../core/errors.ts";
import { invalidOption } from "../core/options.ts";
import type { Engine } from "../engine/engine.ts";
import { type EndpointOptions, listen, loadSdk } from "./endpoint.ts";
import { networkOf } from "./lanes.ts";
import { type ClusterOptions, httpUrl, Restate } from "./restate.ts";
import { type SliceOptions, Slices } from "./slices.ts";
import { Sweep } from "./sweep.ts";

const SWEEP_MS = 1000;
/** A sweep that takes long is made less often. */
const REST_PER_WORK = 10;
const LONGEST_REST_MS = 5000;
const REGISTER_AGAIN_MS = 500;

interface WorkerOptions extends SliceOptions, EndpointOptions {
  cluster: string | ClusterOptions;
  /** Restate's admin API. The default is port 9070 of the ingress's host. */
  admin?: string;
  /** Where Restate reaches this worker, or the balancer over it. The default is where it listens. */
  advertise?: string;
  onReady(advertised: string): void;
}

/** Serves until `stop` aborts, and resolves when every slice has ended and been answered. */
export async function work(engine: Engine, options: WorkerOptions, stop: AbortSignal): Promise<void> {
  const network = networkOf(engine.storage);
  const restate = new Restate(options.cluster, network);
  const admin = httpUrl("--restate-admin", options.admin ?? withPort(restate.url, 9070));
  const given = options.advertise && httpUrl("--advertise", options.advertise);
  if (!given && /^(0\.0\.0\.0|::)$/.test(options.host))
    throw invalidOption(
      "A worker that listens on every address needs --advertise, the URL that Restate reaches it by.",
    );
  const sdk = await loadSdk();
  const rest = (ms: number): Promise<void> => sleep(ms, undefined, { signal: stop }).catch(() => {});
  let told: string | undefined;
  const tell = (text: string | undefined): void => {
    if (text && text !== told) options.notify({ text });
    told = text;
  };

  let storeId: string | undefined;
  while (storeId === undefined) {
    if (stop.aborted) return;
    storeId = await network.id().catch((error) => {
      if (codeOf(error) !== "store_unavailable") throw error;
      return void tell(`${messageOf(error)} Waiting for it.`);
    });
  }
  const slices = new Slices(engine, options, (row) => restate.wake(row));
  const endpoint = await listen(sdk, storeId, slices, options);
  const advertised =
    given || `http://${options.host.includes(":") ? `[${options.host}]` : options.host}:${endpoint.port}`;

  async function register(): Promise<void> {
    for (let tries = 0; !stop.aborted; tries++) {
      const refusal = await restate.register(admin, advertised);
      if (!refusal) return tell(undefined);
      // A balancer takes a moment to see that a worker is up.
      if (tries >= 2) tell(`Restate at ${admin} has not registered ${advertised} (${refusal.said}). Trying again.`);
      await rest(REGISTER_AGAIN_MS);
    }
  }

  async function keepWatch(): Promise<void> {
    await register();
    if (!stop.aborted) options.onReady(advertised);
    const sweep = new Sweep(engine.storage, restate, options.agents);
    while (!stop.aborted) {
      const since = Date.now();
      const refusal = await sweep.look().catch((error) => ({ status: undefined, said: messageOf(error) }));
      // Restate has lost its data, or took its list of agents from an older worker behind the same balancer.
      if (refusal?.status === 404) await register();
      else tell(refusal && `Waiting runs cannot be woken (${refusal.said}). Trying again.`);
      await rest(Math.min(SWEEP_MS + (refusal ? 0 : (Date.now() - since) * REST_PER_WORK), LONGEST_REST_MS));
    }
  }

  void keepWatch();
  if (!stop.aborted) await new Promise((resolve) => stop.addEventListener("abort", resolve));
  await slices.drain();
  await endpoint.close();
}

function withPort(url: string, port: number): string {
  return Object.assign(new URL(new URL(url).origin), { port: String(port) }).href;
}
