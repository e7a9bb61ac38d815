import { checkAll } from "../agents/call-options.ts";
import { definitionOf } from "../agents/definition.ts";
import { type Agent, isAgent } from "../api/agent.ts";
import type { ReactAgent } from "../api/react-agent.ts";
import { invalidOption } from "../core/options.ts";
import type { Records } from "../jobs/run-all.ts";
import { pathOf } from "../prompts/json-file.ts";
import { collect } from "./evaluate.ts";
import { split } from "./split.ts";
import { tuneDemos } from "./tune-demos.ts";
import { DEMO_OPTIONS, REWRITE_OPTIONS, type TuneOptions, type Tuning, tuneRules } from "./tune-options.ts";

/**
 * Makes demos of an agent's own good runs or, with `rewrite`, has a model rewrite its instructions and tool descriptions.
 * The result is kept if it helps on records that were held back.
 */
export async function tune<Item, Output, Input = unknown>(
  agent: Agent<Input, Output>,
  records: Records<Item>,
  options: NoInfer<TuneOptions<Item, Output>> = {},
): Promise<Tuning<Item, Output, Input>> {
  checkAll("tune()", options, tuneRules);
  if (!isAgent(agent) || definitionOf(agent).program !== "react")
    throw invalidOption("tune() takes a ReAct agent, since only those have demos, and then its labelled records.");
  const { out, rewrite } = options;
  const stray = (rewrite ? DEMO_OPTIONS : REWRITE_OPTIONS).find((name) => options[name] !== undefined);
  if (stray && rewrite)
    throw invalidOption(`"${stray}" is for demos, and a rewrite makes none. Leave one of them out.`);
  if (stray) throw invalidOption(`"${stray}" is for rewriting texts. Give "rewrite" or --rewrite too.`);
  if (out !== undefined) await (await import("../records/destination.ts")).checkDestination(pathOf(out), []);
  const parts = split(definitionOf(agent), await collect(records), options);
  const method = rewrite ? (await import("./rewrite/index.ts")).tuneTexts : tuneDemos;
  return (await method(agent as unknown as ReactAgent<never, Output>, parts, options)) as Tuning<Item, Output, Input>;
}
