// Tries a model with a few small runs, through the loop that any agent uses.
import { randomInt } from "node:crypto";
import type { ModelOption } from "../agents/model-option.ts";
import type { Runtime } from "../api/agent.ts";
import { reactAgent } from "../api/react-agent.ts";
import type { Result } from "../core/result.ts";
import { clip, counted } from "../core/text.ts";
import { tool } from "../tools/tool.ts";

export interface Finding {
  check: string;
  status: "passed" | "failed" | "skipped";
  /** What the model is asked. */
  question: string;
  detail: string;
  ms: number;
  tokens: number;
}

interface Check {
  question: string;
  /** A run, and what it shows: a `problem`, or else what is worth knowing. */
  run(question: string): Promise<{ result: Result; problem?: string | false; note: string }>;
}

export async function* diagnose(app: Runtime, model: ModelOption): AsyncGenerator<Finding> {
  let isReachable = true;
  for (const [check, { question, run }] of Object.entries(checksOf(app, model))) {
    if (!isReachable) {
      yield { check, status: "skipped", question, detail: "The model did not answer.", ms: 0, tokens: 0 };
      continue;
    }
    const startedAt = Date.now();
    const { result, problem, note } = await run(question);
    const { reason } = result;
    const hint =
      reason?.detail?.status === 404 ? " Check the model's name, and the address, which commonly ends in /v1." : "";
    const failure = reason ? `${reason.code}: ${reason.message}${hint}` : problem;
    isReachable = check !== "answer" || result.usage.totalTokens > 0;
    const cost = { ms: Date.now() - startedAt, tokens: result.usage.totalTokens };
    yield { check, status: failure ? "failed" : "passed", question, detail: failure || note, ...cost };
  }
}

function checksOf(app: Runtime, model: ModelOption): Record<string, Check> {
  // No model can know these, so an answer that holds one shows that the result reached it.
  const rooms: Record<string, number> = { ada: randomInt(100, 500), bo: randomInt(500, 999) };
  const findRoom = tool({
    name: "find_room",
    description: "Find the room of a hotel guest.",
    effect: "read",
    input: { guest: "string" },
    run: ({ guest }) => ({ room: rooms[guest.trim().toLowerCase()] ?? null }),
  });
  const common = { name: "doctor", model, maxIterations: 3, onLimit: "error", retry: { attempts: 2 } } as const;
  const plain = reactAgent(common);
  const clerk = reactAgent({ ...common, instructions: "You work at a hotel's reception.", tools: [findRoom] });
  const typed = reactAgent({ ...common, tools: [findRoom], output: { room: "integer" } });
  const lacks = ({ output, toolCalls }: Result, guest: string): string | false =>
    !JSON.stringify(output ?? "").includes(String(rooms[guest])) &&
    `${toolCalls.length > 0 ? "The answer lacks the tool's result" : "No tool was called"}: ${clip(JSON.stringify(output) ?? "", 200)}`;

  return {
    answer: {
      question: "Reply with one word: ready.",
      async run(question) {
        const result = await app.run(plain, question);
        return {
          result,
          note: result.usage.estimated ? "It answers, but counts no tokens." : "It answers, and counts its tokens.",
        };
      },
    },
    call: {
      question: "Which room is Ada in?",
      async run(question) {
        const result = await app.run(clerk, question, { thread: "doctor" });
        const note = `It calls a tool and reads the result, under the protocol "${result.trace.at(-1)?.protocol}".`;
        return { result, problem: lacks(result, "ada"), note };
      },
    },
    "second turn": {
      question: "And which room is Bo in?",
      async run(question) {
        const result = await app.run(clerk, question, { thread: "doctor" });
        return {
          result,
          problem: lacks(result, "bo"),
          note: "It takes its own calls and reasoning back, and goes on.",
        };
      },
    },
    "typed answer": {
      question: "Which room is Ada in?",
      async run(question) {
        const result = await app.run(typed, question);
        return {
          result,
          problem: lacks(result, "ada"),
          note: `It fits the schema, after ${counted(result.trace.length, "turn")}.`,
        };
      },
    },
    stream: {
      question: "Count from one to twelve, in words.",
      async run(question) {
        let [pieces, result] = [0, undefined as Result | undefined];
        for await (const event of app.stream(plain, question)) {
          if (event.type === "TEXT_DELTA") pieces++;
          if (event.type === "RUN_FINISHED") result = event.result;
        }
        const problem =
          pieces < 2 && "The reply came in one piece. Runs work, but nothing shows until a reply is whole.";
        return { result: result as Result, problem, note: `The reply came in ${counted(pieces, "piece")}.` };
      },
    },
  };
}
