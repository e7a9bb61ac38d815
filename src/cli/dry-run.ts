import { definitionOf } from "../agents/definition.ts";
import { runtime } from "../api/runtime.ts";
import { TreadleError } from "../core/errors.ts";
import { textOf } from "../core/messages.ts";
import type { Model, ModelRequest } from "../core/model.ts";
import { invalidOption } from "../core/options.ts";
import { listed } from "../core/text.ts";
import type { RunOptions } from "../runtime/run-options.ts";
import type { Loaded } from "./loaded.ts";
import { print, screen } from "./output/screen.ts";

/** Prints the first request that an input leads to. The real loop makes it, and no model gets it. */
export async function dryRun({ agent, options }: Loaded, input: unknown, given: RunOptions): Promise<void> {
  if (definitionOf(agent).program !== "react")
    throw invalidOption("--dry-run is for ReAct agents, whose first step is a prompt.");
  let seen: ModelRequest | undefined;
  const stop = (request: ModelRequest): never => {
    seen ??= request;
    throw new TreadleError("bad_request", "This is a dry run.");
  };
  const model: Model = { name: "dry run", generate: stop };
  const prices = { [model.name]: { input: 0, output: 0 } };
  const secrets = options.secrets ?? ((name: string) => process.env[name] || "(not set)");
  // As the outermost middleware it also stops a request to a model that `prepareStep` or another middleware chooses.
  const app = runtime({ ...options, store: undefined, cluster: undefined, secrets, prices, middleware: [stop] });
  const result = await app.run(agent, input, { ...given, model }).finally(() => app.close());
  if (!seen) throw new TreadleError("bad_input", result.reason?.message ?? "The run made no request.");
  if (seen.system) print(`[system]\n${seen.system}\n`);
  for (const message of seen.messages) {
    const files = message.content.flatMap((part) =>
      part.type === "file" ? [`(file ${part.name}, ${part.mediaType})`] : [],
    );
    const calls =
      message.role === "assistant"
        ? (message.calls ?? []).map(({ name, args }) => `→ ${name} ${JSON.stringify(args)}`)
        : [];
    print(`[${message.role}]\n${[textOf(message.content), ...files, ...calls].filter(Boolean).join("\n")}\n`);
  }
  print(`[tools]\n${listed(seen.tools.map((tool) => tool.name))}`);
  if (seen.tools.length > 0 && !("smallModel" in definitionOf(agent).options))
    screen.line('This is what a large model is sent. To see what a small one is, give the agent protocol: "guided".');
}
