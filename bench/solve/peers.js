// Each peer as its docs set it up, and with the usual workaround: run the tools, then ask for the object in a second pass.
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { ChatOpenAI } from "@langchain/openai";
import * as agents from "@openai/agents";
import * as ai from "ai";
import * as langchain from "langchain";
import { z } from "zod";
import { MAX_TOKENS, roundsOf } from "./limits.js";

agents.setTracingDisabled(true);

const user = (content) => ({ role: "user", content });
const askForObject = ({ output }) =>
  user(`Give the answer as JSON with the fields ${Object.keys(output.shape).join(", ")}.`);

function aiOptions(problem, { url, model }) {
  const provider = createOpenAICompatible({ name: "local", baseURL: `${url}/v1`, supportsStructuredOutputs: true });
  return { model: provider(model), instructions: problem.instructions, temperature: 0, maxOutputTokens: MAX_TOKENS };
}

function aiLoop(problem, server, output, stopWhen = ai.isStepCount(roundsOf(problem))) {
  const toolOf = ({ name, description, schema, execute }) => [
    name,
    ai.tool({ description, inputSchema: schema, execute }),
  ];
  return new ai.ToolLoopAgent({
    ...aiOptions(problem, server),
    tools: Object.fromEntries(problem.tools.map(toolOf)),
    stopWhen,
    ...(output && { output: ai.Output.object({ schema: output }) }),
  }).generate({ prompt: problem.prompt });
}

const langchainModel = ({ url, model }) =>
  new ChatOpenAI({
    model,
    apiKey: "none",
    temperature: 0,
    maxTokens: MAX_TOKENS,
    useResponsesApi: false,
    configuration: { baseURL: `${url}/v1` },
  });

/** The last state, and the error if the round limit ended the loop. */
async function langchainLoop(problem, server, responseFormat) {
  const toolOf = ({ execute, ...tool }) => langchain.tool(execute, { ...tool, returnDirect: problem.firstRoundOnly });
  const agent = langchain.createAgent({
    model: langchainModel(server),
    systemPrompt: problem.instructions,
    tools: problem.tools.map(toolOf),
    responseFormat,
  });
  const options = { recursionLimit: roundsOf(problem) * 2, streamMode: "values" };
  let state;
  try {
    for await (state of await agent.stream({ messages: [user(problem.prompt)] }, options));
    return { state };
  } catch (limit) {
    if (!/recursion limit/i.test(limit.message)) throw limit;
    return { state, limit };
  }
}

async function openaiRun(problem, { url, model }, input, options) {
  const provider = new agents.OpenAIProvider({ baseURL: `${url}/v1`, apiKey: "none", useResponses: false });
  const agent = new agents.Agent({
    name: "bench",
    instructions: problem.instructions,
    model: await provider.getModel(model),
    modelSettings: { temperature: 0, maxTokens: MAX_TOKENS },
    ...options,
  });
  try {
    const runner = new agents.Runner({ tracingDisabled: true });
    const { finalOutput, history } = await runner.run(agent, input, { maxTurns: roundsOf(problem) });
    return { finalOutput, history };
  } catch (limit) {
    if (!(limit instanceof agents.MaxTurnsExceededError)) throw limit;
    return { history: limit.state.history, limit };
  }
}

/** In a first-round task the limit is the planned ending, not a failure. */
function unlessCutShort(problem, limit, output) {
  if (limit && !problem.firstRoundOnly) throw limit;
  return output;
}

export const peers = {
  async "ai-sdk"(problem, server) {
    const result = await aiLoop(problem, server, problem.output);
    return problem.output && result.output;
  },

  async "ai-sdk-two-pass"(problem, server) {
    // Like Treadle, it may mend a first round in which no call ran.
    const untilOneRan = ({ steps }) => steps.length > 1 || steps[0].toolResults.length > 0;
    const { steps } = await aiLoop(problem, server, undefined, problem.firstRoundOnly && untilOneRan);
    if (!problem.output) return undefined;
    const messages = [user(problem.prompt), ...steps.flatMap((step) => step.response.messages), askForObject(problem)];
    const output = ai.Output.object({ schema: problem.output });
    return (await ai.generateText({ ...aiOptions(problem, server), messages, output })).output;
  },

  async langchain(problem, server) {
    const { state, limit } = await langchainLoop(problem, server, problem.output);
    return unlessCutShort(problem, limit, state?.structuredResponse);
  },

  async "langchain-two-pass"(problem, server) {
    const { state } = await langchainLoop(problem, server);
    if (!problem.output) return undefined;
    return langchainModel(server)
      .withStructuredOutput(problem.output, { method: "jsonSchema" })
      .invoke([{ role: "system", content: problem.instructions }, ...state.messages, askForObject(problem)]);
  },

  async "openai-agents"(problem, server) {
    const tools = problem.tools.map(({ schema, ...tool }) => agents.tool({ ...tool, parameters: schema }));
    const options = { tools, ...(problem.output && { outputType: problem.output }) };
    const { finalOutput, limit } = await openaiRun(problem, server, problem.prompt, options);
    return unlessCutShort(problem, limit, finalOutput);
  },

  // Strict mode makes every optional argument a required one, so it is turned off too.
  async "openai-agents-two-pass"(problem, server) {
    const tools = problem.tools.map(({ schema, execute, ...tool }) =>
      agents.tool({
        ...tool,
        strict: false,
        parameters: structuredClone({ ...z.toJSONSchema(schema, { io: "input" }) }),
        execute: (args) => execute(schema.parse(args)),
      }),
    );
    const { history } = await openaiRun(problem, server, problem.prompt, { tools });
    if (!problem.output) return undefined;
    const second = await openaiRun(problem, server, [...history, askForObject(problem)], {
      outputType: problem.output,
    });
    return unlessCutShort(problem, second.limit, second.finalOutput);
  },
};
