import { TreadleError } from "../core/errors.ts";
import { isObject, type Json } from "../core/json.ts";
import type { Message } from "../core/messages.ts";
import type { Notice } from "../core/model.ts";
import { checkOptions, invalidOption, is } from "../core/options.ts";
import type { Actor } from "../core/program.ts";
import { type Checker, checkerOf, fieldsOf, jsonOf } from "../core/schema.ts";
import { RETRY_RULES } from "../models/connection/index.ts";
import { demosOf } from "../prompts/demo-file.ts";
import { type Demo, demoMessages, reasonedDemoMessages } from "../prompts/demos.ts";
import { FILE_FORMAT } from "../prompts/input-file.ts";
import type { RecordSchema } from "../prompts/signature/records.ts";
import { isPrompt, type Prompt, placeholdersOf } from "../prompts/template.ts";
import { type Tuned, tunedOf } from "../prompts/tuned-file.ts";
import { reactActor } from "../react/actor.ts";
import type { ConfiguredModel, Policy, ReactConfig } from "../react/config.ts";
import { promptedBy } from "../react/turn/prompt.ts";
import { shapeOf } from "../tools/tool.ts";
import { type CallOptions, checkAll } from "./call-options.ts";
import { commonRules, DEFAULT_NAME, type Definition, type ResolvedProgram } from "./definition.ts";
import { agentInputChecker } from "./input-checker.ts";
import type { ModelOption } from "./model-option.ts";
import { type ReactOptions, reactRules, stepRules } from "./react-options.ts";
import { type ModelWithTools, resolveModels } from "./resolve-models.ts";
import { resolveTools } from "./resolve-tools.ts";
import type { ResourceLookup } from "./resource-lookup.ts";
import { checkResources, entriesOf } from "./resources.ts";
import { flattenTools, nameOf } from "./tool-option.ts";
import { TunedTexts } from "./tuned-texts.ts";

export interface ResolvedReact extends ResolvedProgram {
  config: ReactConfig;
}

export function reactDefinition(options: ReactOptions, owner = "reactAgent()"): Definition {
  checkAll(owner, options, reactRules);
  checkResources(owner, options.resources);
  flattenTools(options.tools);
  const demos = demosOf(options.demos);
  const tuned = tunedOf(options.tuned);
  if (options.retry) checkOptions(`${owner}: "retry"`, options.retry, RETRY_RULES);
  if (isObject(options.llmEvaluation))
    checkOptions(`${owner}: "llmEvaluation"`, options.llmEvaluation, { model: commonRules.model, criteria: is.text });
  const input = options.input && agentInputChecker(options.input);
  const output = options.output && checkerOf(options.output, '"output"');
  // An output schema that cannot be shown to a model is refused now.
  output?.json;
  const name = options.name ?? DEFAULT_NAME;
  return {
    program: "react",
    name,
    options,
    input,
    output,
    fields() {
      const { prompt, resources } = options;
      const name = typeof prompt === "string" ? prompt : (prompt as { resource?: string } | undefined)?.resource;
      const known = entriesOf([resources], "prompts").get(name ?? "") ?? prompt;
      const written = isPrompt[0](known) ? placeholdersOf(known as Prompt) : [];
      return { ...declaredFields(input), placeholders: written };
    },
    resolve: (lookup, call, notify) => resolve({ name, options, input, output, demos, tuned }, lookup, call, notify),
  };
}

export function declaredFields(input: Checker | undefined): { required: string[]; optional: string[] } {
  const json = jsonOf(input);
  const required = Array.isArray(json.required) ? json.required.map(String) : [];
  return { required, optional: fieldsOf(json).filter((field) => !required.includes(field)) };
}

export function policyOf(options: ReactOptions): Omit<Policy, "onLimit"> {
  const {
    mode = "short",
    internalWindow = 10,
    noProgressWindows = 2,
    partialWindowLimit = 3,
    checkpointParseFailureLimit = 2,
  } = options;
  const maxIterations = options.maxIterations ?? (mode === "long" ? 1000 : 10);
  return { mode, maxIterations, internalWindow, noProgressWindows, partialWindowLimit, checkpointParseFailureLimit };
}

type Parts = Pick<Definition, "name" | "input" | "output"> & {
  options: ReactOptions;
  demos: readonly Demo[];
  tuned: Tuned;
};

async function resolve(
  { name, options, input, output, demos, tuned }: Parts,
  lookup: ResourceLookup,
  call: CallOptions,
  notify: (notice: Notice) => void,
): Promise<ResolvedReact> {
  const chosen = call.model ?? options.model ?? lookup.defaultModel;
  if (chosen === undefined) {
    throw new TreadleError(
      "missing_model",
      `The agent "${name}" has no model. Give one, such as "local", to the agent, the call or the runtime.`,
    );
  }
  const candidatesOf = async (model: ModelOption, sampling: object): Promise<ModelWithTools[]> =>
    (await resolveModels(model, lookup)).map((each) => ({
      ...each,
      sampling: { ...each.sampling, ...sampling },
      retry: options.retry ?? each.retry,
    }));
  const sampling = { ...options.sampling, ...call.sampling };
  const models = await candidatesOf(chosen, sampling);
  const strongerModels =
    options.escalateTo === undefined ? undefined : await candidatesOf(options.escalateTo, sampling);
  const own = flattenTools(options.tools).map(nameOf);
  const setups = models
    .flatMap((model) => model.tools)
    .map((tools) => ({
      origin: "the model set-up",
      tools: flattenTools(tools).filter((each) => !own.includes(nameOf(each))),
    }));
  const texts = new TunedTexts(tuned, name, notify);
  const tools = await resolveTools([{ origin: "the agent", tools: options.tools }, ...setups], lookup, texts);
  texts.reportUnused();
  const judge = options.llmEvaluation === true ? {} : options.llmEvaluation || undefined;
  const judges: readonly ConfiguredModel[] = judge?.model ? await candidatesOf(judge.model, {}) : models;
  const prompt = await promptOf(options.prompt, lookup);

  const policy = policyOf(options);
  const long = policy.mode === "long";
  const files = fileFields(input);
  if (files.length > 0 && call.fileRoot === undefined) {
    throw invalidOption(
      `The input "${files[0]}" names a file. Say which folder such files must lie in, with fileRoot or --file-root.`,
    );
  }
  const ask = (example: Json): Message[] => promptedBy({ prompt, input }, example).messages ?? [];
  const config: ReactConfig = {
    ...policy,
    models,
    strongerModels,
    instructions: texts.instructions(options.instructions),
    toolInstructions: tools.instructions(),
    demos: demoMessages(demos, ask),
    reasonedDemos: reasonedDemoMessages(demos, ask),
    prompt,
    input,
    files,
    fileRoot: call.fileRoot,
    output,
    proseField: (options.output as RecordSchema | undefined)?.proseField,
    protocol: options.protocol,
    toolChoice: options.toolChoice ?? "auto",
    smallModel: options.smallModel,
    onLimit: options.onLimit ?? "pause",
    check: options.check as ReactConfig["check"],
    evaluation: judge && { models: judges, criteria: judge.criteria },
    prepareStep:
      options.prepareStep &&
      (async (step) => {
        const chosen = (await options.prepareStep?.(step)) ?? {};
        checkAll("What prepareStep returns", chosen, stepRules);
        const { model, ...rest } = chosen;
        return { ...rest, models: model === undefined ? undefined : await candidatesOf(model, sampling) };
      }),
    stopWhen: options.stopWhen,
    middleware: options.middleware ?? [],
    todos: options.todos ?? long,
    traceReader: options.traceReader ?? (long || undefined),
    notify,
  };
  return {
    config,
    tools,
    models: [...models, ...judges, ...(strongerModels ?? [])],
    identity: () => ({
      ...policy,
      instructions: String(config.instructions),
      prompt,
      demos: config.demos,
      output: output?.identity,
      check: String(options.check),
      prepareStep: options.prepareStep?.toString(),
      escalateTo: strongerModels?.map(({ connection }) => connection.model.name),
      stopWhen: options.stopWhen?.toString(),
      middleware: options.middleware?.map(String),
      protocol: [
        config.protocol ?? "native",
        config.toolChoice,
        ...(config.smallModel === undefined ? [] : [config.smallModel]),
      ],
      models: models.map(({ connection, sampling }) => [connection.model.name, sampling]),
      tools: [
        tools.fixed.tools().map((tool) => shapeOf(tool).identity()),
        tools.fixed.tools().map(({ run, version }) => [String(run), version]),
        tools.sources.map((source) => source.name),
        ...tools.scriptIdentities(),
      ],
    }),
    createActor: (session) => reactActor(config, session) as Promise<Actor>,
  };
}

/** Where there are named prompts, a single word is taken for a name. `{ resource }` always is one. */
async function promptOf(given: ReactOptions["prompt"], lookup: ResourceLookup): Promise<Prompt | undefined> {
  const names = lookup.names("prompts");
  const isName = typeof given === "string" && (names.includes(given) || (names.length > 0 && /^[\w.-]+$/.test(given)));
  const name = isName ? given : (given as { resource?: string } | undefined)?.resource;
  if (name === undefined) return given as Prompt | undefined;
  const prompt = await lookup.get("prompts", name);
  if (!isPrompt[0](prompt)) throw invalidOption(`The prompt "${name}" must be ${isPrompt[1]}.`);
  return prompt as Prompt;
}

function fileFields(input: Checker | undefined): string[] {
  const { properties } = jsonOf(input);
  return Object.entries(isObject(properties) ? properties : {}).flatMap(([field, schema]) =>
    JSON.stringify(schema).includes(`"format":"${FILE_FORMAT}"`) ? [field] : [],
  );
}
