// Finding and running the server programs of a cluster on this machine.
import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { closeSync, existsSync, openSync, readFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { basename, delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { TreadleError } from "../../core/errors.ts";

const START_MS = 120_000;

/** Looks in `folders`, and then on the PATH. */
export function findProgram(name: string, folders: readonly string[], advice: string): string {
  const path = [...folders, ...(process.env.PATH ?? "").split(delimiter)]
    .map((each) => join(each, name))
    .find(existsSync);
  if (!path) throw new TreadleError("missing_program", `A local cluster needs the program ${name}. ${advice}`);
  return path;
}

/** Distinct ports that were free a moment ago. */
export async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer());
  await Promise.all(servers.map((server) => new Promise<void>((done) => server.listen(0, "127.0.0.1", done))));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => new Promise((done) => server.close(done))));
  return ports;
}

interface Launch {
  program: string;
  args: readonly string[];
  options?: SpawnOptions;
  /** The file that takes its output. */
  log: string;
  stopSignal?: NodeJS.Signals;
  isReady(output: string): Promise<boolean> | boolean;
}

/** A server program that can be started, stopped and started again. */
export class Server {
  readonly #launch: Launch;
  #child: ChildProcess | undefined;
  #logFrom = 0;
  /** Resolves to the exit code of its latest start. */
  exited: Promise<number | null> = Promise.resolve(null);

  constructor(launch: Launch) {
    this.#launch = launch;
  }

  get pid(): number | undefined {
    return this.#child?.pid;
  }

  /** What it has written since it was last started. */
  get output(): string {
    const { log } = this.#launch;
    return existsSync(log) ? readFileSync(log).subarray(this.#logFrom).toString() : "";
  }

  async start(): Promise<void> {
    const { program, args, options, log, isReady } = this.#launch;
    this.#logFrom += Buffer.byteLength(this.output);
    const file = openSync(log, "a");
    // In a group of its own, Ctrl-C does not reach it, so the parts can be stopped in order.
    const child = spawn(program, args, { ...options, detached: true, stdio: ["ignore", file, file] });
    closeSync(file);
    this.#child = child;
    const kill = (): void => this.signal(this.#launch.stopSignal ?? "SIGKILL");
    process.setMaxListeners(process.getMaxListeners() + 1).on("exit", kill);
    this.exited = new Promise<number | null>((done) => child.on("exit", done).on("error", () => done(null))).finally(
      () => {
        this.#child = undefined;
        process.off("exit", kill).setMaxListeners(process.getMaxListeners() - 1);
      },
    );
    for (const since = Date.now(); this.#child && Date.now() - since < START_MS; await sleep(50)) {
      if (await isReady(this.output)) return;
    }
    await this.stop("SIGKILL");
    const said = this.output.trim().split("\n").slice(-3).join(" ");
    throw new TreadleError("cluster_failed", `${basename(log, ".log")} did not start: ${said}`);
  }

  signal(signal: NodeJS.Signals): void {
    this.#child?.kill(signal);
  }

  stop(signal = this.#launch.stopSignal ?? "SIGTERM"): Promise<number | null> {
    this.signal(signal);
    return this.exited;
  }
}
