import type { Command } from "commander";
import { definitionOf } from "../../agents/definition.ts";
import { randomId } from "../../core/ids.ts";
import { textOf } from "../../core/messages.ts";
import type { Context } from "../../core/tool.ts";
import { oneLine } from "../../platform/terminal.ts";
import { type AttendedRun, attend } from "../attend.ts";
import { onInterrupt } from "../exit.ts";
import { jsonObject } from "../flag-values.ts";
import { type AgentFlags, runOptionsOf, withAgentFlags } from "../flags.ts";
import { inputOfArgument } from "../input/inputs.ts";
import { Keyboard } from "../keyboard.ts";
import { loadAgent } from "../load.ts";
import { quoted, screen } from "../output/screen.ts";
import { withRuntime } from "../store.ts";

/** How many of a thread's last messages are shown on coming back to it. */
const RECALLED = 6;

export function registerChat(program: Command): void {
  const command = program
    .command("chat")
    .description("talk with an agent, deciding its reviews and answering its questions in place")
    .argument("<agent>", "a module whose default export is an agent")
    .option("--thread <name>", "the conversation to go on with (default: a new one)")
    .option("--memory-key <key>", "shares one memory among the conversations that have this key")
    .option("--context <json>", "the context that tools and guards see", jsonObject);
  withAgentFlags(command).action(
    async (path: string, flags: AgentFlags & { thread?: string; memoryKey?: string; context?: Context }) => {
      const loaded = await loadAgent(path);
      const { thread = `chat-${randomId(8)}`, scope, memoryKey, context } = flags;
      const options = runOptionsOf(flags);
      await withRuntime(flags, loaded.options, async (app) => {
        const interrupted = onInterrupt(app);
        const keyboard = new Keyboard(interrupted);
        const turn = async (run: AttendedRun): Promise<void> => {
          const { reason, status } = await attend(app, loaded, run, options, flags.ask ? () => keyboard : undefined);
          if (status === "waiting_for_review") screen.line("Left for review. A new message takes its place.", "yellow");
          else if (reason) screen.line(oneLine(reason.message), status === "queued" ? "yellow" : "red");
        };
        try {
          screen.line(
            `Talking with ${loaded.agent.name}. Ctrl-D leaves; --thread ${quoted(thread)} comes back.`,
            "dim",
          );
          const said = (await app.readThread(thread, { scope })).filter(
            ({ role, content }) => role !== "tool" && textOf(content),
          );
          for (const { role, content } of said.slice(-RECALLED))
            screen.line(`${role === "user" ? "> " : ""}${textOf(content)}`, "dim");
          const waiting = await app.runs({ agent: loaded.agent.name, thread, scope, status: "waiting_for_review" });
          for (const { id } of waiting) await turn({ id });
          for (
            let line = await keyboard.ask("> ");
            line !== undefined && line !== "/exit";
            line = await keyboard.ask("> ")
          ) {
            if (interrupted.aborted) break;
            if (line)
              await turn({
                input: inputOfArgument(definitionOf(loaded.agent), line),
                options: { thread, memoryKey, context, supersede: true },
              });
          }
        } finally {
          keyboard.close();
        }
      });
    },
  );
}
