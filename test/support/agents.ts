import {
  type Message,
  type ModelRequest,
  type Runtime,
  type RuntimeOptions,
  runtime,
  type ToolOptions,
  tool,
} from "treadle";
import { expect, onTestFinished } from "vitest";

export const textIn = (message: Message | undefined): string =>
  (message?.content ?? []).map((part) => (part.type === "text" ? part.text : "")).join("");

export const lastText = (request: ModelRequest | undefined): string => textIn(request?.messages.at(-1));

export const resultsIn = (request: ModelRequest | undefined): string[] =>
  (request?.messages ?? []).filter(({ role }) => role === "tool").map(textIn);

/** A reply that makes one call. */
export const call = (name: string, args: Record<string, unknown> = {}) => ({ calls: [{ name, args }] });

/** A tool that takes any arguments, and remembers them. */
export function spy(name: string, options: Partial<ToolOptions<any, unknown, string>> = {}) {
  const runs: any[] = [];
  const made = tool({
    name,
    input: { type: "object" },
    ...options,
    run(args: any, ctx) {
      runs.push(args);
      return options.run ? options.run(args, ctx) : `${name} done`;
    },
  });
  return Object.assign(made, { runs });
}

/** A runtime that is closed when the test ends. */
export function testRuntime(options: RuntimeOptions = {}): Runtime {
  const app = runtime({ onNotice: () => {}, ...options });
  onTestFinished(() => app.close());
  return app;
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const list: T[] = [];
  for await (const item of items) list.push(item);
  return list;
}

/** A promise that the test resolves. */
export function gate<T = void>() {
  let open!: (value: T) => void;
  const opened = new Promise<T>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

/** Each call has an id of its own, and is followed by its result, in order. */
export function expectValidHistory({ messages }: Pick<ModelRequest, "messages">): void {
  const ids = new Set<string>();
  let due: string[] = [];
  let valid = true;
  for (const message of messages) {
    if (message.role === "tool") valid &&= message.callId === due.shift();
    else {
      valid &&= due.length === 0;
      due = message.role === "assistant" ? (message.calls ?? []).map(({ id }) => id) : [];
      for (const id of due) valid &&= !ids.has(id) && Boolean(ids.add(id));
    }
  }
  if (!valid || due.length > 0)
    expect.fail(`The history is not valid: ${JSON.stringify(messages, null, 1).slice(0, 3000)}`);
}
