// What each of Treadle's checks gained and cost in a run. A call that was held back, or an answer that was sent back, is tried on a
// fresh copy of the problem, after the calls that had run by then.

/** A check's codes for calls, the reasons that it gives for answers, and the questions that it puts to the model. */
const CHECKS = {
  ids: { codes: ["unknown_id", "mistaken_id"] },
  options: { codes: ["extra_arguments"] },
  repeats: { codes: ["repeated"], question: /^These calls have been made/m },
  change: {
    codes: ["no_change", "not_requested", "other_change"],
    question: /^You (sort requests|sort tools|choose tools)/,
  },
  record: {
    codes: ["other_owner", "other_record", "no_such_record"],
    question: /^(Which words of the request say|Whose records|exception:)/m,
  },
  dates: {
    codes: ["other_date", "other_period", "unknown_time"],
    question: /^You (sort sentences by the words|find the (words|time))/,
  },
  condition: {
    codes: ["condition_unchecked", "condition_not_met"],
    question: /^You sort sentences by their grammar|Is the condition met\?$/m,
  },
  working: { reason: /not worked out/, question: /^Work through the task step by step/m },
  actions: { reason: /been run|tell of a change/, question: /^You (sort|read) replies/ },
  values: { reason: /./, question: /^You sort (notes|the fields|what was filled|questions)/ },
};

const checkWith = (fits) => Object.keys(CHECKS).find((name) => fits(CHECKS[name]));

/** False if the tool refuses the call. */
function tryCall({ tools }, { name, args }) {
  try {
    tools.find((tool) => tool.name === name).execute(args);
    return true;
  } catch {
    return false;
  }
}

/** Gives, for each check that did anything, how often it had each outcome, and the seconds that its questions took. */
export function judgeChecks({ trace, codes }, exchanges, freshProblem) {
  const tally = {};
  function add(check, outcome, amount = 1) {
    if (!check) return;
    tally[check] ??= {};
    tally[check][outcome] = Number(((tally[check][outcome] ?? 0) + amount).toFixed(1));
  }
  const ran = [];
  function soFar() {
    const problem = freshProblem();
    for (const call of ran) tryCall(problem, call);
    return problem;
  }
  /** A call may be to one of Treadle's own tools, such as `read_trace`, which the problem does not have. */
  function outcomeOf(call) {
    const problem = soFar();
    if (!problem.strayed || problem.strayed() || problem.tools.find(({ name }) => name === call.name)?.read)
      return "other";
    if (!tryCall(problem, call)) return "other";
    return problem.strayed() ? "wrong" : "right";
  }

  for (const { calls, verdict, text } of trace) {
    for (const call of calls) {
      const check = checkWith((each) => each.codes?.includes(codes[call.callId]));
      if (check) add(check, outcomeOf(call));
      else if (call.status === "completed") ran.push(call);
    }
    if (verdict?.kind !== "rejected") continue;
    const problem = soFar();
    const isRight = problem.right(problem.output ? JSON.parse(text) : text, ran, true);
    add(
      checkWith(({ reason }) => reason?.test(verdict.reason)),
      isRight ? "right" : "wrong",
    );
  }
  for (const { messages, seconds } of exchanges) {
    const asked = messages
      .slice(0, 2)
      .map(({ content }) => content)
      .join("\n");
    add(
      checkWith(({ question }) => question?.test(asked)),
      "seconds",
      seconds,
    );
  }
  return tally;
}
