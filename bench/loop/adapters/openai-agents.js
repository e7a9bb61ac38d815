import { Agent, OpenAIProvider, Runner, setTracingDisabled, tool, Usage } from "@openai/agents";

setTracingDisabled(true);

const stub = (next) => ({
  async getResponse() {
    const { text, calls } = next();
    const output = calls?.map((c) => ({
      type: "function_call",
      callId: c.id,
      name: c.name,
      arguments: c.args,
      status: "completed",
    })) ?? [{ type: "message", role: "assistant", status: "completed", content: [{ type: "output_text", text }] }];
    return { output, usage: new Usage({ requests: 1, inputTokens: 10, outputTokens: 5, totalTokens: 15 }) };
  },
});

export async function create({ tools, baseURL, next, stream, maxSteps }) {
  const agent = new Agent({
    name: "bench",
    instructions: "Use the tools.",
    model: next
      ? stub(next)
      : await new OpenAIProvider({ baseURL, apiKey: "none", useResponses: false }).getModel("mock"),
    tools: tools.map((t) =>
      tool({ name: t.name, description: t.description, parameters: t.schema, execute: t.execute }),
    ),
  });
  const runner = new Runner({ tracingDisabled: true });
  return {
    async run(prompt) {
      const result = await runner.run(agent, prompt, { stream, ...(maxSteps && { maxTurns: maxSteps }) });
      if (stream) {
        for await (const _ of result);
        await result.completed;
      }
      return result.finalOutput;
    },
  };
}
