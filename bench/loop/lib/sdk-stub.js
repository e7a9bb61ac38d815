// An in-process model on the AI SDK's LanguageModel interface, which Mastra also takes.
const usage = { inputTokens: { total: 10, noCache: 10 }, outputTokens: { total: 5, text: 5 } };

export function sdkStub(next) {
  const doGenerate = async () => {
    const { text, calls } = next();
    const content = calls?.map((c) => ({ type: "tool-call", toolCallId: c.id, toolName: c.name, input: c.args }));
    return {
      content: content ?? [{ type: "text", text }],
      finishReason: { unified: calls ? "tool-calls" : "stop" },
      usage,
      warnings: [],
    };
  };
  const doStream = async () => {
    const { content, finishReason } = await doGenerate();
    const parts = content.flatMap((p) =>
      p.type !== "text"
        ? p
        : [
            { type: "text-start", id: "t" },
            { type: "text-delta", id: "t", delta: p.text },
            { type: "text-end", id: "t" },
          ],
    );
    return {
      stream: ReadableStream.from([
        { type: "stream-start", warnings: [] },
        ...parts,
        { type: "finish", finishReason, usage },
      ]),
    };
  };
  return { specificationVersion: "v4", provider: "stub", modelId: "stub", supportedUrls: {}, doGenerate, doStream };
}
