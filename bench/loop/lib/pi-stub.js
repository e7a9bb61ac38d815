// The model record and in-process model that both pi adapters use.
const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

export const piModel = (baseUrl) => ({
  id: "mock",
  name: "mock",
  api: "openai-completions",
  provider: "mock",
  baseUrl,
  reasoning: false,
  input: ["text"],
  cost,
  contextWindow: baseUrl ? 128_000 : 1e9,
  maxTokens: 4096, // in-process runs must not be shortened by compaction
});

export const piStub = (next, createStream) => (model) => {
  const { text, calls } = next();
  const message = {
    role: "assistant",
    api: model.api,
    provider: model.provider,
    model: model.id,
    timestamp: Date.now(),
    content: calls?.map((c) => ({ type: "toolCall", id: c.id, name: c.name, arguments: JSON.parse(c.args) })) ?? [
      { type: "text", text },
    ],
    usage: { ...cost, totalTokens: 0, cost: { ...cost, total: 0 } },
    stopReason: calls ? "toolUse" : "stop",
  };
  const events = createStream();
  events.push({ type: "done", reason: message.stopReason, message });
  return events;
};
