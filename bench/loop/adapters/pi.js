// pi always streams, has no step limit, and takes JSON Schema (here generated from the zod schemas).
import { Agent } from "@earendil-works/pi-agent-core";
import { createAssistantMessageEventStream } from "@earendil-works/pi-ai";
import { streamSimple } from "@earendil-works/pi-ai/api/openai-completions";
import { piModel, piStub } from "../lib/pi-stub.js";

export async function create({ tools, baseURL, next }) {
  const model = piModel(baseURL);
  const piTools = tools.map((t) => ({
    name: t.name,
    label: t.name,
    description: t.description,
    parameters: t.jsonSchema,
    execute: async (_id, args) => ({ content: [{ type: "text", text: await t.execute(args) }], details: {} }),
  }));
  const streamFn = next
    ? piStub(next, createAssistantMessageEventStream)
    : (m, context, options) => streamSimple(m, context, { ...options, apiKey: "none" });
  return {
    async run(prompt) {
      const agent = new Agent({ initialState: { systemPrompt: "Use the tools.", model, tools: piTools }, streamFn });
      await agent.prompt(prompt);
      const last = agent.state.messages.at(-1);
      if (last.stopReason === "error") throw new Error(last.errorMessage);
      return last.content.map((part) => part.text ?? "").join("");
    },
  };
}
