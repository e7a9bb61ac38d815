// A build of Treadle on its defaults, with the limits that the others have.
import { MAX_TOKENS, roundsOf } from "./limits.js";

/** Other set-ups are given their results as text. A script needs the data. */
function asData(result) {
  return typeof result === "string" && /^[[{]/.test(result) ? JSON.parse(result) : result;
}

export function solverOn({ codeMode, openaiCompatible, reactAgent, runtime, tool }, { byCode = false } = {}) {
  const toolOf = ({ name, description, schema, returns, read, execute }) =>
    tool({
      name,
      description,
      input: schema,
      effect: read ? "read" : undefined,
      ...(byCode
        ? { output: returns, run: async (args) => asData(await execute(args)) }
        : { run: (args) => execute(args) }),
    });
  return async (problem, { url, model }) => {
    const agent = reactAgent({
      model: openaiCompatible({ baseURL: url, model, timeoutMs: 3_600_000 }),
      instructions: problem.instructions,
      tools: byCode ? [codeMode(problem.tools.map(toolOf))] : problem.tools.map(toolOf),
      output: problem.output,
      maxIterations: roundsOf(problem),
      onLimit: "error",
      sampling: { temperature: 0, maxTokens: MAX_TOKENS },
    });
    const app = runtime();
    const { success, output, reason, trace, id } = await app.run(agent, problem.prompt);
    const codes = {};
    for await (const { callId, code } of app.events(id)) if (callId && code) codes[callId] = code;
    await app.close();
    return { claimed: success, output, reason: reason && `${reason.code}: ${reason.message}`, steps: { trace, codes } };
  };
}
