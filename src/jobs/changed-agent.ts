// Whether a stored run was made by the agent as it is now.
import { definitionOf } from "../agents/definition.ts";
import type { ResolvedAgent } from "../agents/resolve.ts";
import type { Engine } from "../engine/engine.ts";
import type { Log } from "../engine/log.ts";
import { PROGRAM as SCRIPT } from "../tools/code/state.ts";
import { isAgentTool } from "../tools/pipeline/agent-tool.ts";

/** Whether another version made any part of the run, or of its children's runs. */
export async function hasChangedSince(engine: Engine, log: Log, agent: ResolvedAgent): Promise<boolean> {
  const versions = log.madeBy.length > 0 ? log.madeBy : [log.version ?? agent.version];
  if (versions.some((version) => version !== agent.version)) return true;
  if (log.children.size === 0 || calledBy(agent).length === 0) return false;
  for (const { no } of log.children.values()) {
    const row = await engine.storage.find(no);
    if (row && (await hasChildChanged(engine, await engine.read(row), agent))) return true;
  }
  return false;
}

/** An agent that was only made during the run has nothing to be compared with. */
async function hasChildChanged(engine: Engine, log: Log, parent: ResolvedAgent): Promise<boolean> {
  // A script is a child run of the agent that wrote it.
  if (log.started.program === SCRIPT) return hasChangedSince(engine, log, parent);
  const namesakes = calledBy(parent).filter((agent) => definitionOf(agent).name === log.row.agent);
  for (const agent of namesakes)
    if (!(await hasChangedSince(engine, log, await parent.resolveChild(agent)))) return false;
  return namesakes.length > 0;
}

/** The agent's version, and those of all that it may call. */
export async function versionsOf(agent: ResolvedAgent, seen = new Set<object>()): Promise<string[]> {
  seen.add(agent.agent);
  const versions = [agent.version];
  for (const child of calledBy(agent))
    if (!seen.has(child)) versions.push(...(await versionsOf(await agent.resolveChild(child), seen)));
  return versions;
}

function calledBy({ tools, agents = [] }: ResolvedAgent): object[] {
  return [...tools.known().flatMap(({ tool }) => (isAgentTool(tool) ? [tool.agent] : [])), ...agents];
}
