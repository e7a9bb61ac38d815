// Treadle on its defaults, with the limits that the peers have.
import { ollama, openaiCompatible, reactAgent, tool, tune } from "treadle";
import { MAX_TOKENS, roundsOf } from "./limits.js";
import { CONTEXT_SIZE } from "./ollama.js";
import { rowsOf } from "./rows.js";

const ROWS_TO_TUNE_ON = 40;

const native = ({ url, model }) => ollama({ baseURL: url, model, contextWindow: CONTEXT_SIZE });
const compatible = ({ url, model }) => openaiCompatible({ baseURL: `${url}/v1`, model });

const agentOf = (problem, model, toolOf = ({ execute }) => execute) =>
  reactAgent({
    model,
    instructions: problem.instructions,
    tools: problem.tools.map((each) =>
      tool({ name: each.name, description: each.description, input: each.schema, run: toolOf(each) }),
    ),
    output: problem.output,
    maxIterations: roundsOf(problem),
    sampling: { temperature: 0, maxTokens: MAX_TOKENS },
  });

/** A first-round task ends where it does for the peers: with that round, before the model is asked again. */
function forOneRound(model) {
  const isResult = ({ role, content }) => role === "tool" || content[0]?.text?.startsWith("<tool_response>");
  // Treadle does not count a round in which every call was refused for its arguments, once.
  const wasRefused = ({ content }) =>
    content[0].text
      .split("<tool_response>")
      .filter(Boolean)
      .every((text) => text.startsWith("The arguments for"));
  const isOver = (results) => results.length > 1 || results.some((result) => !wasRefused(result));
  const ending = { content: [{ type: "text", text: "Done." }] };
  return {
    ...model,
    generate: async (request) => (isOver(request.messages.filter(isResult)) ? ending : model.generate(request)),
  };
}

const solver = (connect, demos) => async (problem, server) => {
  const model = problem.firstRoundOnly ? forOneRound(connect(server)) : connect(server);
  const result = await agentOf(problem, model).with({ demos }).run(problem.prompt);
  if (!result.success) throw new Error(`${result.reason.code}: ${result.reason.message}`);
  return problem.output && result.output;
};

async function tunedDemos({ task, tuned, problems, server, parallel }) {
  if (!tuned.includes(task)) return [];
  const examples = rowsOf(problems, { study: true, count: ROWS_TO_TUNE_ON }).map((row) => problems[row]);
  const problemOf = (prompt) => examples.find((example) => example.prompt === prompt);
  const toolOf =
    ({ name }) =>
    (args, { context }) =>
      problemOf(context.prompt)
        .tools.find((each) => each.name === name)
        .execute(args);
  const agent = agentOf(examples[0], native(server()), toolOf);
  const { demos, before, after } = await tune(agent, examples, {
    input: ({ prompt }) => prompt,
    label: ({ label }) => label,
    context: ({ prompt }) => ({ prompt }),
    metric: ({ input, output }) => problemOf(input).right(output),
    allow: agent.allowedTools,
    concurrency: parallel,
  });
  console.log(
    `${task}: ${demos.length} demos kept; ${before.score} before and ${after?.score} after, on the rows held back`,
  );
  return demos;
}

export const setups = {
  treadle: () => solver(native),
  "treadle-v1": () => solver(compatible),
  "treadle-tuned": async (task) => solver(native, await tunedDemos(task)),
};
