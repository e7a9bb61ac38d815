import { Agent } from "@mastra/core/agent";
import { createTool } from "@mastra/core/tools";
import { sdkStub } from "../lib/sdk-stub.js";

async function drain(output) {
  for await (const chunk of output.fullStream) if (chunk.type === "error") throw chunk.payload.error;
  return output.text;
}

export async function create({ tools, baseURL, next, stream, maxSteps, db }) {
  const agent = new Agent({
    id: "bench",
    name: "bench",
    instructions: "Use the tools.",
    model: next ? sdkStub(next) : { id: "mock/mock", url: baseURL, apiKey: "none" },
    tools: Object.fromEntries(
      tools.map((t) => [
        t.name,
        createTool({ id: t.name, description: t.description, inputSchema: t.schema, execute: t.execute }),
      ]),
    ),
  });
  const limit = maxSteps ? { maxSteps } : {};
  if (!db)
    return {
      run: async (prompt) =>
        stream ? drain(await agent.stream(prompt, limit)) : (await agent.generate(prompt, limit)).text,
    };

  const { Mastra } = await import("@mastra/core");
  const { createDurableAgent } = await import("@mastra/core/agent/durable");
  const { LibSQLStore } = await import("@mastra/libsql");
  const durable = createDurableAgent({ agent, ...limit });
  const storage = new LibSQLStore({ id: "bench", url: `file:${db}` });
  new Mastra({ agents: { durable }, storage, logger: false, recovery: { durableAgents: "auto" } });
  await storage.init();
  return {
    run: async (prompt) => drain((await durable.stream(prompt, { ...limit, runId: "run" })).output),
    // `force` takes over the dead process's claim, which otherwise lapses after 15 s.
    resume: async () => drain((await durable.recover("run", { force: true })).output),
  };
}
