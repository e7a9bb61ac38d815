// pi's experimental durable harness, on the pi-ai version it depends on.
import { BACKGROUND_CONTEXT as context } from "@earendil-works/chord/context";
import {
  AssistantEntry,
  createRegistry,
  defineExtension,
  defineTool,
  Harness,
  MemoryStorage,
} from "@earendil-works/pi-durable";
import { openNodeSqliteStorage } from "@earendil-works/pi-durable/storage/sqlite/node";
import { createAssistantMessageEventStream, createModels, createProvider } from "pi-ai-for-durable";
import { openAICompletionsApi } from "pi-ai-for-durable/api/openai-completions.lazy";
import { piModel, piStub } from "../lib/pi-stub.js";

export async function create({ tools, baseURL, next, db }) {
  const stub = next && piStub(next, createAssistantMessageEventStream);
  const models = createModels();
  models.setProvider(
    createProvider({
      id: "mock",
      name: "mock",
      baseUrl: baseURL,
      models: [piModel(baseURL)],
      auth: { apiKey: { name: "mock", resolve: async () => ({ auth: { apiKey: "none" } }) } },
      api: stub ? { stream: stub, streamSimple: stub } : openAICompletionsApi(),
    }),
  );
  const registry = createRegistry();
  registry.install(
    defineExtension({
      name: "bench",
      tools: tools.map((t) =>
        defineTool({
          name: t.name,
          description: t.description,
          parameters: t.jsonSchema,
          execute: async (args) => ({ output: [{ type: "text", text: await t.execute(args) }] }),
        }),
      ),
    }),
  );
  const harness = await Harness.open(
    db ? await openNodeSqliteStorage(db) : new MemoryStorage(),
    { models, registry },
    context,
  );
  const root = await harness.root(context, {
    agent: { model: { provider: "mock", modelId: "mock" }, instructions: "Use the tools." },
  });

  // One conversation per create(). Submitting the same requestId again rejoins the interrupted run.
  async function run(content = "go") {
    const settled = await (await root.submit({ type: "input", content, requestId: "run" }, context)).wait(context);
    if (settled.status !== "done") throw new Error(`${settled.reason} ${JSON.stringify(settled.detail)}`);
    const answer = await root.commit((tx) => tx.entry(AssistantEntry, settled.answer), context);
    return answer.model[0].content.map((part) => part.text ?? "").join("");
  }
  return { run, resume: run };
}
