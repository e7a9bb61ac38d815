import { checkOptions, is, type Rules } from "../../core/options.ts";
import type { ToolSource } from "../../core/tool.ts";
import { frontedSource, type Members, membersOf, withoutHubs } from "../members.ts";
import type { ScriptTool } from "../pipeline/agent-tool.ts";
import { fingerprintAs, shapeOf } from "../tool.ts";
import type { Toolbox } from "../toolbox.ts";
import { scriptTools, Tools } from "../tools.ts";
import { describeCodeTool } from "./description.ts";
import { findTools } from "./find-tools.ts";
import type { Limits } from "./sandbox/protocol.ts";

/** The options of `codeMode()`. The limits are for each script. */
export interface CodeModeOptions {
  /** The name of the one tool. The default is "run_code". */
  name?: string;
  /** Tells the model what its scripts are for. */
  description?: string;
  /** How long a script may compute. Waiting for calls does not count. The default is 5,000. */
  timeoutMs?: number;
  /** From 16 MiB to 2 GiB. The default is 64 MiB. */
  maxMemoryBytes?: number;
  /** The default is 1,000. */
  maxCalls?: number;
  /** The characters of what a script returns, as JSON. The default is 100,000. */
  maxOutputLength?: number;
}

const MIB = 1024 * 1024;

const rules: Rules<CodeModeOptions> = {
  name: is.name,
  description: is.text,
  timeoutMs: is.positiveCount,
  maxMemoryBytes: [
    (value) => Number.isInteger(value) && (value as number) >= 16 * MIB && (value as number) <= 2048 * MIB,
    `a whole number from ${16 * MIB} (16 MiB) to ${2048 * MIB} (2 GiB)`,
  ],
  maxCalls: is.positiveCount,
  maxOutputLength: is.positiveCount,
};

const INPUT = { type: "object", properties: { code: { type: "string" } }, required: ["code"] };

/** Offers one tool, `run_code`, whose script can call these tools. With none, it is a safe way to compute. */
export function codeMode(tools: Members = [], options: CodeModeOptions = {}): ToolSource {
  checkOptions("codeMode()", options, rules);
  const { name = "run_code", timeoutMs = 5000, maxCalls = 1000 } = options;
  const { maxMemoryBytes = 64 * MIB, maxOutputLength = 100_000 } = options;
  const limits: Limits = { timeoutMs, maxMemoryBytes, maxCalls, maxOutputLength };
  const members = new Tools(membersOf("codeMode()", tools, name));
  const { description, needsLookup } = describeCodeTool(members, limits, options.description);

  function scriptToolOf(offered: Toolbox): ScriptTool {
    const own = withoutHubs(offered, name);
    const tool: ScriptTool = {
      kind: "tool",
      name,
      description,
      input: INPUT,
      effect: own.tools().every(({ effect }) => effect === "read") ? "read" : "write",
      repeatable: own.tools().some(({ repeatable }) => repeatable),
      behind: needsLookup ? own.plus(findTools(own), "unlisted") : own,
      runsInReplay: true,
      run() {
        throw new Error(`${name} runs only within an agent's run.`);
      },
      runScript: async (session, call) => (await import("./run-script.ts")).runScript(session, call, tool, limits),
    };
    return tool;
  }

  const source = frontedSource(name, members, scriptToolOf);
  const known = scriptToolOf(members.fixed);
  const identities = members.known().map(({ tool }) => [shapeOf(tool).identity(), String(tool.run), tool.version]);
  fingerprintAs(known.run, JSON.stringify([description, limits, identities]));
  scriptTools.set(source, known);
  return source;
}
