import type { Command } from "commander";
import { definitionOf } from "../../agents/definition.ts";
import { hostOf } from "../../api/runtime.ts";
import type { Status } from "../../core/result.ts";
import { eachRun } from "../../core/store.ts";
import { isScored } from "../../runtime/evaluation-jobs.ts";
import { attendAndWrite } from "../attend.ts";
import { EXIT, exitCodeOf, onInterrupt } from "../exit.ts";
import { type AgentFlags, withAgentFlags } from "../flags.ts";
import { loadAgent } from "../load.ts";
import { conclude, outputFor } from "../output/results.ts";
import { screen } from "../output/screen.ts";
import { withRuntime } from "../store.ts";

export function registerResume(program: Command): void {
  const command = program
    .command("resume")
    .description("go on with runs that were decided, interrupted or out of budget")
    .argument("<agent>", "the module of the agent that they belong to")
    .argument("[ids...]", "the runs (default: all of the agent's that have not ended)");
  withAgentFlags(command).action(async (path: string, given: string[], flags: AgentFlags) => {
    const loaded = await loadAgent(path);
    const output = await outputFor(definitionOf(loaded.agent), flags, []);
    process.exitCode = await withRuntime(flags, loaded.options, async (app) => {
      const host = hostOf(app);
      const interrupted = onInterrupt(app);
      const named = await Promise.all(given.map((id) => host.mustFind(id, flags.scope)));
      const unended = { scope: flags.scope ?? "", agent: loaded.agent.name, ended: false, parent: null };
      const statuses = new Set<Status>();
      for await (const row of named.length > 0 ? named : eachRun(host.storage, unended)) {
        if (interrupted.aborted) break;
        if (named.length === 0 && (await isScored(host.storage, row))) continue;
        const result = await attendAndWrite(app, loaded, { id: row.id }, { flags, output, interrupted });
        conclude(result, loaded, flags);
        statuses.add(result.status);
        // An outage would meet every other run too.
        if (result.status === "failed" && result.resumable && result.reason.code !== "budget_exceeded") break;
      }
      if (statuses.size === 0) screen.line(`The agent "${loaded.agent.name}" has no unfinished runs.`);
      return interrupted.aborted ? EXIT.interrupted : exitCodeOf(statuses);
    });
    await output.close();
  });
}
