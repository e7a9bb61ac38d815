// Tuning by demos: makes them of an agent's own good runs, tool steps included.
import type { ResolvedAgent } from "../agents/resolve.ts";
import type { ReactAgent } from "../api/react-agent.ts";
import { hostOf } from "../api/runtime.ts";
import { canonical, type Json, type JsonObject, toJson } from "../core/json.ts";
import type { TraceTurn } from "../core/result.ts";
import { saveDemos } from "../prompts/demo-file.ts";
import type { Demo, Step } from "../prompts/demos.ts";
import { READER_NAME } from "../react/context/transcript.ts";
import type { Tools } from "../tools/tools.ts";
import { evaluationOf } from "./evaluate.ts";
import type { Evaluation, ScoredRow } from "./options.ts";
import { answerFormsOf } from "./scorer.ts";
import { meanOf } from "./scores.ts";
import { grouped, interleaved, shuffled } from "./seeded.ts";
import type { Split } from "./split.ts";
import { commonOf, type TuneOptions, type Tuning } from "./tune-options.ts";

/** In characters. Every demo is sent with every request. */
const MAX_DEMO_LENGTH = 4000;

export async function tuneDemos<Item, Output>(
  agent: ReactAgent<never, Output>,
  { learning, held }: Split<Item>,
  options: TuneOptions<Item, Output>,
): Promise<Tuning<Item, Output>> {
  const { out, maxDemos = 6, candidates = 3, minScore, seed = 0, onStage } = options;
  const common = commonOf(options);
  const begun = new Set<Demo[] | undefined>();
  const score = (
    stage: string,
    rows: Item[],
    demos?: Demo[],
    against?: Evaluation<Item, Output>,
  ): Promise<Evaluation<Item, Output>> => {
    onStage?.(stage, rows.length);
    const tried = demos ? agent.with({ demos }) : agent;
    // Two stages with the same demos share a job, which a second fresh start would throw away.
    const fresh = common.fresh && !begun.has(demos);
    begun.add(demos);
    return evaluationOf(tried, rows, { runtime: agent.runtime, ...common, fresh, against });
  };

  const { rows } = await score("The agent as it is, to learn from", learning);
  const good = await goodRuns(
    await hostOf(common.runtime ?? agent.runtime).resolver.resolve(agent, common),
    rows,
    minScore,
  );
  // At most half of the rows become demos, so that the rest can score the sets against each other.
  const size = Math.min(maxDemos, Math.floor(learning.length / 2));
  const drawn = Array.from({ length: good.length > 0 ? candidates : 0 }, (_, nth) =>
    pickDemos(good, size, [seed, nth]),
  );
  const sets = [...new Map(drawn.map((set) => [canonical(set.map(({ demo }) => demo)), set])).values()];

  let best: { demos: Demo[]; gain: number } | undefined;
  for (const [nth, set] of sets.entries()) {
    const demos = set.map(({ demo }) => demo);
    const others = rows.filter(({ input }) => !set.some(({ row }) => canonical(row.input) === canonical(input)));
    const tried =
      sets.length > 1 &&
      others.length > 0 &&
      (await score(
        `Set ${nth + 1} of ${sets.length}`,
        others.map(({ record }) => record),
        demos,
      ));
    const gain = tried ? tried.score - meanOf(others.map((row) => row.score)) : 0;
    if (!best || gain > best.gain) best = { demos, gain };
  }

  const before = await score("The agent as it is, on the records held back", held);
  if (!best) return { demos: [], before };
  const after = await score("The best set, on the records held back", held, best.demos, before);
  if (after.score <= before.score) return { demos: [], before, after };
  if (out !== undefined) saveDemos(out, best.demos);
  return { demos: best.demos as Demo<unknown, Output>[], before, after };
}

interface GoodRun {
  row: Pick<ScoredRow, "input" | "expected">;
  demo: Demo;
}

async function goodRuns<Item, Output>(
  { definition, tools }: ResolvedAgent,
  rows: readonly ScoredRow<Item, Output>[],
  minScore = rows.reduce((best, { score }) => Math.max(best, score), Number.MIN_VALUE),
): Promise<GoodRun[]> {
  const good: GoodRun[] = [];
  for (const row of rows.filter(({ score, result }) => result.success && score >= minScore)) {
    const checked = await definition.input?.check(row.input);
    const demo = demoOf(
      checked && checked.problem === undefined ? toJson(checked.value) : row.input,
      row.result.trace,
      (await answerFormsOf(definition, row.result))[0] as Json,
      tools,
    );
    if (JSON.stringify(demo).length <= MAX_DEMO_LENGTH) good.push({ row, demo });
  }
  return [...grouped(good, ({ row }) => row.input).values()].map(([first]) => first as GoodRun);
}

/** A model copies what it is shown, so the calls that failed are left out, and those that read this run's own trace. */
function demoOf(input: Json, trace: readonly TraceTurn[], output: Json, tools: Tools): Demo {
  const asCalled = (name: string, args: JsonObject): Pick<Step, "tool" | "args"> => {
    const via = tools.known().find(({ tool }) => tool.name === name)?.via ?? name;
    return via === name ? { tool: name, args } : { tool: via, args: { action: "execute", name, arguments: args } };
  };
  const steps = trace.flatMap((turn) =>
    turn.calls
      .filter(({ name, status }) => status === "completed" && name !== READER_NAME)
      .map(
        ({ name, args, observation }, nth): Step => ({
          ...asCalled(name, args),
          observation,
          ...(nth === 0 && (turn.text || guidedThought(turn)) && { thought: turn.text || guidedThought(turn) }),
        }),
      ),
  );
  const reasoning = guidedThought(trace.at(-1));
  return { input, steps, ...(reasoning && { reasoning }), output };
}

/** A guided step's thought is short, and part of what a demo shows. Another model's thinking is neither. */
function guidedThought(turn: TraceTurn | undefined): string {
  return turn?.protocol === "guided" ? turn.reasoning : "";
}

/** One demo of each label before a second of any, since a model leans towards the answers that it is shown. */
function pickDemos(good: readonly GoodRun[], size: number, seed: Json): GoodRun[] {
  const drawn = shuffled(good, ({ row }) => [seed, row.input]);
  return interleaved(drawn, ({ row }) => row.expected ?? null).slice(0, size);
}
