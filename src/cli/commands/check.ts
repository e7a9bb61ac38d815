import type { Command } from "commander";
import { hostOf } from "../../api/runtime.ts";
import { eachRun } from "../../core/store.ts";
import { counted } from "../../core/text.ts";
import { oneLine } from "../../platform/terminal.ts";
import { EXIT } from "../exit.ts";
import { type AgentFlags, callOf, withCallFlags, withStoreFlags } from "../flags.ts";
import { loadAgent } from "../load.ts";
import { print, printJson, screen } from "../output/screen.ts";
import { withRuntimeOnExistingStore } from "../store.ts";

export function registerCheck(program: Command): void {
  const command = program
    .command("check")
    .description(
      "before a deploy, list the unfinished runs that this code would ask about again, could not run or could not resume",
    )
    .argument("<agent>", "the new module of the agent")
    .option("--json", "print each finding as a line of JSON");
  withCallFlags(withStoreFlags(command)).action(async (path: string, flags: AgentFlags & { json?: boolean }) => {
    const { agent, options } = await loadAgent(path);
    process.exitCode = await withRuntimeOnExistingStore(flags, { ...options, agents: undefined }, async (app) => {
      const findings = await app.check(agent, { ...callOf(flags), scope: flags.scope });
      for (const finding of findings) {
        const { runId, scope, code, message } = finding;
        if (flags.json) printJson(finding);
        else print(`${runId}${scope ? ` (in ${scope})` : ""}  ${code}  ${oneLine(message)}`);
      }
      const unfinished = new Map<string, number>();
      for await (const row of eachRun(hostOf(app).storage, { scope: flags.scope, ended: false, parent: null }))
        unfinished.set(row.agent, (unfinished.get(row.agent) ?? 0) + 1);
      const affected = new Set(findings.map(({ runId, scope }) => `${scope}\0${runId}`)).size;
      screen.line(
        `"${agent.name}" has ${counted(unfinished.get(agent.name) ?? 0, "unfinished run")}, and ${affected} would not go on as promised.`,
      );
      unfinished.delete(agent.name);
      for (const [name, count] of unfinished)
        screen.line(
          `Not checked: ${counted(count, "unfinished run")} of "${name}". If that was this agent's name, it cannot resume them.`,
          "yellow",
        );
      return findings.length > 0 ? EXIT.incomplete : EXIT.completed;
    });
  });
}
