// One connection to Redis, made again when it breaks. Whatever is sent through it must be safe to send twice.
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, TreadleError } from "../../core/errors.ts";
import { randomId } from "../../core/ids.ts";
import { loadOptional } from "../../platform/optional.ts";
import { within } from "../../platform/timers.ts";
import type { Address } from "./address.ts";

export interface ReconnectOptions {
  /** How long to keep trying once a server that was reached is lost. The default is five minutes. */
  outageTimeoutMs?: number;
  notify?(text: string): void;
  /** Once it aborts, each command gets one try. */
  signal?: AbortSignal;
}

interface Client {
  readonly isOpen: boolean;
  sendCommand(args: string[]): Promise<unknown>;
  destroy(): void;
}

type Redis = typeof import("redis");

const OUTAGE_TIMEOUT_MS = 300_000;
const REPLY_MS = 15_000;
const MAX_PAUSE_MS = 2000;
/** The errors of a server that is starting or failing over. Redis 6 wraps them when they occur inside a script. */
const NOT_READY = /(^|: -)(LOADING|BUSY|READONLY|MASTERDOWN)\b/;

export class Connection {
  /** What `CLIENT LIST` calls it. */
  readonly name = `treadle-${randomId(12)}`;
  /** How often it has broken. Each time, the server may have forgotten its latest writes. */
  breaks = 0;
  readonly #address: Address;
  readonly #outageOptions: ReconnectOptions;
  #open: { client: Client; ready: Promise<unknown> } | undefined;
  #reached = false;
  #lost = false;
  #closed = false;

  constructor(address: Address, outageOptions: ReconnectOptions) {
    this.#address = address;
    this.#outageOptions = outageOptions;
  }

  /** Texts in the reply are buffers. */
  async send<Reply>(...command: (string | number)[]): Promise<Reply> {
    const redis = await loadOptional("redis", "A Redis stream", () => import("redis"));
    const { outageTimeoutMs = OUTAGE_TIMEOUT_MS, notify, signal } = this.#outageOptions;
    const { name } = this.#address;
    let deadline: number | undefined;
    for (let pause = 50; ; pause = Math.min(pause * 2, MAX_PAUSE_MS)) {
      if (this.#closed) throw new TreadleError("redis_failed", `The connection to ${name} has been closed.`);
      if (this.#open && !this.#open.client.isOpen) this.#drop();
      this.#open ??= this.#connect(redis);
      const open = this.#open;
      try {
        const reply = open.ready.then(() => open.client.sendCommand(command.map(String)));
        // A frozen server or a cut cable does not close the socket.
        if (!(await within(REPLY_MS, reply))) throw new Error(`no reply in ${REPLY_MS / 1000} s`);
        if (this.#lost) notify?.(`${name} is back.`);
        [this.#reached, this.#lost] = [true, false];
        return (await reply) as Reply;
      } catch (error) {
        const said = messageOf(error);
        if (error instanceof redis.ErrorReply && !NOT_READY.test(said)) throw refused(name, said);
        if (this.#open === open) this.#drop();
        this.#reached ||= error instanceof redis.ErrorReply;
        deadline ??= Date.now() + outageTimeoutMs;
        if (!this.#reached || signal?.aborted || this.#closed || Date.now() >= deadline) {
          const message = `${name} cannot be reached (${said}). Check the address and the server, and run the job again.`;
          throw new TreadleError("redis_unavailable", message);
        }
        if (!this.#lost) notify?.(`${name} cannot be reached (${said}). Trying again.`);
        this.#lost = true;
        await sleep(pause, undefined, { signal }).catch(() => {});
      }
    }
  }

  script<Reply>(source: string, keys: string[], ...args: (string | number)[]): Promise<Reply> {
    return this.send("EVAL", source, keys.length, ...keys, ...args);
  }

  close(): void {
    this.#closed = true;
    this.#drop();
  }

  #connect({ createClient, RESP_TYPES }: Redis): { client: Client; ready: Promise<unknown> } {
    const { server, tlsName } = this.#address;
    const client = createClient({
      url: server,
      name: this.name,
      RESP: 2,
      socket: tlsName ? { reconnectStrategy: false, tls: true, servername: tlsName } : { reconnectStrategy: false },
      commandOptions: { typeMapping: { [RESP_TYPES.BLOB_STRING]: Buffer } },
    });
    // The commands that an error cuts short are rejected with it.
    client.on("error", () => {});
    return { client, ready: client.connect() };
  }

  #drop(): void {
    if (this.#open?.client.isOpen) this.#open.client.destroy();
    this.#open = undefined;
    this.breaks++;
  }
}

function refused(name: string, said: string): TreadleError {
  const advice = /^(NOAUTH|WRONGPASS)/.test(said)
    ? " Give the right password in the URL, or in TREADLE_REDIS_PASSWORD."
    : said.includes("WRONGTYPE")
      ? " That key is not a stream: choose another name."
      : "";
  return new TreadleError("redis_failed", `${name} answered: ${said.replace(/\.?( script: .*)?$/, "")}.${advice}`);
}
