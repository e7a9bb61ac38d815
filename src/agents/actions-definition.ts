import { type Action, isAction } from "../actions/action.ts";
import { actionsActor } from "../actions/actor.ts";
import type { ActionsConfig, ActionsSession } from "../actions/config.ts";
import { type ChatRequest, type EventType, events, isEventType } from "../actions/event.ts";
import { TreadleError } from "../core/errors.ts";
import { canonical, isObject } from "../core/json.ts";
import { either, invalidOption, is, type Rules } from "../core/options.ts";
import type { Actor } from "../core/program.ts";
import { type Checker, checkerOf, type Schema } from "../core/schema.ts";
import { listed } from "../core/text.ts";
import { shapeOf } from "../tools/tool.ts";
import type { Tools } from "../tools/tools.ts";
import { type CallOptions, checkAll } from "./call-options.ts";
import {
  type CommonOptions,
  commonRules,
  DEFAULT_NAME,
  DEFINITION,
  type Definition,
  hasDefinition,
  type ResolvedProgram,
} from "./definition.ts";
import { agentInputChecker } from "./input-checker.ts";
import { declaredFields, reactDefinition } from "./react-definition.ts";
import type { ReactOptions } from "./react-options.ts";
import { resolveModels } from "./resolve-models.ts";
import { resolveTools } from "./resolve-tools.ts";
import type { ResourceLookup } from "./resource-lookup.ts";
import { checkResources } from "./resources.ts";
import { checkSetupTools } from "./setup-tools.ts";
import { flattenTools } from "./tool-option.ts";

export interface ActionsOptions<In = Schema | EventType | undefined, Out = Schema | EventType | undefined>
  extends CommonOptions {
  /** A schema, or an event type that has one. */
  input?: In;
  /** Of each output event. */
  output?: Out;
  /** Their names are stored with a run's progress. In a class, each field that holds an action is one too. */
  actions?: Readonly<Record<string, Action>>;
  agents?: Readonly<Record<string, object>>;
  /** The names of the secrets that actions get. */
  secrets?: readonly string[];
  /** A run fails at so many events. The default is 1,000. */
  maxEvents?: number;
}

const allOf =
  (test: (value: unknown) => boolean) =>
  (value: unknown): boolean =>
    isObject(value) && Object.values(value).every(test);

export const actionsRules: Rules<ActionsOptions> = {
  ...commonRules,
  input: either(is.object, is.function),
  output: either(is.object, is.function),
  actions: [allOf(isAction), "actions made with on(), by name"],
  agents: [allOf(hasDefinition), "agents, by name"],
  secrets: is.names,
  maxEvents: is.positiveCount,
};

export function actionsDefinition(options: ActionsOptions, owner = "actionAgent()"): Definition {
  checkAll(owner, options, actionsRules);
  checkResources(owner, options.resources);
  flattenTools(options.tools);
  const listeners = new Map<string, [string, Action][]>();
  for (const [name, action] of Object.entries(options.actions ?? {})) {
    for (const type of new Set(action.listens.map((each) => each.name)))
      listeners.set(type, [...(listeners.get(type) ?? []), [name, action]]);
  }
  if (!listeners.has(events.input.name))
    throw invalidOption(`${owner} needs an action that listens to the input: on(events.input, …).`);
  const checker = (field: "input" | "output"): Checker | undefined => {
    const schema = isEventType(options[field]) ? options[field].schema : (options[field] as Schema | undefined);
    return schema && (field === "input" ? agentInputChecker(schema) : checkerOf(schema, '"output"'));
  };
  const [input, output] = [checker("input"), checker("output")];
  return {
    program: "actions",
    name: options.name ?? DEFAULT_NAME,
    options,
    input,
    output: undefined,
    fields: () => ({ ...declaredFields(input), placeholders: [] }),
    resolve: (lookup, call) => resolve(options, { listeners, input, output }, lookup, call),
  };
}

async function resolve(
  options: ActionsOptions,
  parts: Pick<ActionsConfig, "listeners" | "input" | "output">,
  lookup: ResourceLookup,
  call: CallOptions,
): Promise<ResolvedProgram> {
  const { agents = {}, secrets = [], maxEvents = 1000 } = options;
  const tools = await resolveTools([{ origin: "the agent", tools: options.tools }], lookup);
  const model = call.model ?? options.model ?? lookup.defaultModel;
  const models = model === undefined ? [] : await resolveModels(model, lookup);
  checkSetupTools(models, options.tools, lookup);
  const shared = new Map<string, Tools>();
  const config: ActionsConfig = {
    ...parts,
    secrets,
    maxEvents,
    agentFor: chatAgents(options),
    async sessionFor(name, own) {
      if ((await own.toolbox()).get(name)) return own;
      const names = lookup.names("tools");
      for (const resource of names.includes(name) ? [name] : lookup.sourceNames()) {
        const found =
          shared.get(resource) ?? (await resolveTools([{ origin: "the resources", tools: [resource] }], lookup));
        shared.set(resource, found);
        const session = await own.withTools(found);
        if ((await session.toolbox()).get(name)) return session;
      }
      return own;
    },
  };
  return {
    tools,
    // It asks no model itself, but its tools and actions must not leak the key of the one that its chats use.
    models,
    agents: Object.values(agents),
    secrets,
    identity: () => [
      Object.entries(options.actions ?? {}).map(([name, action]) => [name, String(action.run)]),
      tools.fixed.tools().map((tool) => shapeOf(tool).identity()),
      ...tools.scriptIdentities(),
    ],
    createActor: async (session) => actionsActor({ ...session, config } as ActionsSession) as Actor,
  };
}

/** Requests that differ only in what they say share one ReAct agent. */
function chatAgents({ name = DEFAULT_NAME, agents = {}, tools, guards }: ActionsOptions): ActionsConfig["agentFor"] {
  const resources = { tools: flattenTools(tools).filter((tool) => typeof tool !== "string") };
  const made = new Map<string, object>();
  return ({
    agent,
    input: _input,
    instructions: _instructions,
    messages: _messages,
    tag: _tag,
    trace: _trace,
    ...rest
  }: ChatRequest) => {
    if (agent !== undefined) {
      const [extra] = Object.keys(rest);
      if (extra) throw invalidOption(`A chat request that names an agent cannot set "${extra}".`);
      if (Object.hasOwn(agents, agent)) return agents[agent] as object;
      throw new TreadleError(
        "resource_not_found",
        `There is no agent named "${agent}". The agents are: ${listed(Object.keys(agents))}.`,
      );
    }
    const key = canonical(rest);
    const prompt = rest.prompt === undefined ? undefined : { resource: rest.prompt };
    const chat = {
      onLimit: "error",
      ...rest,
      name: `${name}/chat`,
      guards,
      prompt,
      resources,
    };
    if (!made.has(key)) made.set(key, { [DEFINITION]: reactDefinition(chat as ReactOptions, "A chat request") });
    return made.get(key) as object;
  };
}
