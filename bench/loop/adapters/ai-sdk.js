import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { isStepCount, ToolLoopAgent, tool } from "ai";
import { sdkStub } from "../lib/sdk-stub.js";

export async function create({ tools, baseURL, next, stream, maxSteps }) {
  const agent = new ToolLoopAgent({
    model: next ? sdkStub(next) : createOpenAICompatible({ name: "mock", baseURL, apiKey: "none" })("mock"),
    instructions: "Use the tools.",
    tools: Object.fromEntries(
      tools.map((t) => [t.name, tool({ description: t.description, inputSchema: t.schema, execute: t.execute })]),
    ),
    telemetry: { isEnabled: false },
    ...(maxSteps && { stopWhen: isStepCount(maxSteps) }),
  });
  return {
    async run(prompt) {
      if (!stream) return (await agent.generate({ prompt })).text;
      const result = await agent.stream({ prompt });
      for await (const part of result.fullStream) if (part.type === "error") throw part.error;
      return result.text;
    },
  };
}
