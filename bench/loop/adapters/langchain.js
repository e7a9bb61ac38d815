import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { ChatOpenAI } from "@langchain/openai";
import { AIMessage, createAgent, tool } from "langchain";

class Stub extends BaseChatModel {
  constructor(next) {
    super({});
    this.next = next;
  }
  _llmType() {
    return "stub";
  }
  bindTools() {
    return this;
  }
  async _generate() {
    const { text = "", calls = [] } = this.next();
    const tool_calls = calls.map((c) => ({ type: "tool_call", id: c.id, name: c.name, args: JSON.parse(c.args) }));
    return { generations: [{ text, message: new AIMessage({ content: text, tool_calls }) }] };
  }
}

export async function create({ tools, baseURL, next, stream, maxSteps, db, stateSchema }) {
  const agent = createAgent({
    model: next
      ? new Stub(next)
      : new ChatOpenAI({ model: "mock", apiKey: "none", useResponsesApi: false, configuration: { baseURL } }),
    systemPrompt: "Use the tools.",
    tools: tools.map((t) => tool(t.execute, { name: t.name, description: t.description, schema: t.schema })),
    checkpointer: db && (await import("@langchain/langgraph-checkpoint-sqlite")).SqliteSaver.fromConnString(db),
    stateSchema,
  });
  async function drive(input) {
    const config = {
      ...(maxSteps && { recursionLimit: maxSteps * 2 + 2 }),
      ...(db && { configurable: { thread_id: "run" } }),
    };
    if (!stream) return (await agent.invoke(input, config)).messages.at(-1).text;
    let state;
    for await (const [mode, value] of await agent.stream(input, { ...config, streamMode: ["messages", "values"] })) {
      if (mode === "values") state = value;
    }
    return state.messages.at(-1).text;
  }
  return { run: (content) => drive({ messages: [{ role: "user", content }] }), resume: () => drive(null) };
}
