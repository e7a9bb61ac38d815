import { openaiCompatible, reactAgent, runtime, sqlite, tool } from "treadle";

const usage = { inputTokens: 10, outputTokens: 5 };

const stub = (next) => ({
  name: "stub",
  async generate() {
    const { text, calls } = next();
    if (!calls) return { content: [{ type: "text", text }], usage };
    return { content: [], calls: calls.map(({ id, name, args }) => ({ id, name, arguments: args })), usage };
  },
});

export async function create({ tools, baseURL, next, stream, maxSteps, db }) {
  const agent = reactAgent({
    model: next ? stub(next) : openaiCompatible({ baseURL, model: "mock", apiKey: "none" }),
    instructions: "Use the tools.",
    tools: tools.map(({ name, description, schema, execute }) =>
      tool({ name, description, input: schema, run: execute }),
    ),
    maxIterations: maxSteps,
  });
  const app = db && runtime({ store: sqlite(db) });

  async function resultOf(prompt) {
    if (app) return app.run(agent, prompt, { id: "run" });
    if (!stream) return agent.run(prompt);
    let last;
    for await (last of agent.stream(prompt));
    return last.result;
  }
  async function run(prompt = "go") {
    const { success, output, status, reason } = await resultOf(prompt);
    if (!success) throw Object.assign(new Error(reason.message), { name: `${status} (${reason.code})` });
    return output;
  }
  return { run, resume: run };
}
