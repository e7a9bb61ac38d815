import { createInterface, type Interface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Wakeup } from "../platform/wakeup.ts";
import { screen } from "./output/screen.ts";

/** How long the terminal is given to hand over what it holds. */
const TYPE_AHEAD_MS = 100;

/** Lines from standard input. */
export class Keyboard {
  readonly #readline: Interface;
  readonly #wakeup = new Wakeup();
  #lines: string[] = [];
  #closed = false;

  constructor(signal: AbortSignal) {
    this.#readline = createInterface({ input: process.stdin, output: process.stderr, terminal: isAttended(), signal })
      .on("SIGINT", () => process.emit("SIGINT"))
      .on("line", (line) => {
        this.#lines.push(line);
        this.#wakeup.wake();
      })
      .on("close", () => {
        this.#closed = true;
        this.#wakeup.wake();
      });
  }

  /** Resolves to nothing at the end of the input. */
  async ask(prompt: string): Promise<string | undefined> {
    screen.endLine();
    if (!this.#closed) {
      this.#readline.setPrompt(prompt);
      this.#readline.prompt();
    }
    while (this.#lines.length === 0 && !this.#closed) await this.#wakeup.wait();
    const line = this.#lines.shift();
    if (line === undefined || !isAttended()) process.stderr.write("\n");
    return line?.trim();
  }

  /** What a person typed before they saw a request is no answer to it. */
  async dropTypeAhead(): Promise<void> {
    if (!isAttended()) return;
    await sleep(TYPE_AHEAD_MS);
    if (!this.#closed) this.#readline.write(null, { ctrl: true, name: "u" });
    this.#lines = [];
  }

  close(): void {
    this.#readline.close();
  }
}

export function isAttended(): boolean {
  return process.stdin.isTTY === true && process.stderr.isTTY === true;
}
