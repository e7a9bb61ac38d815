// `decide`, and `approve`, `deny` and `answer`, which are short for it.

import type { Command } from "commander";
import { hostOf } from "../../api/runtime.ts";
import { problemWithDecision } from "../../core/decisions.ts";
import { TreadleError } from "../../core/errors.ts";
import type { Decision } from "../../core/review.ts";
import { findRequest } from "../../engine/inbox.ts";
import { answerFrom, currentUser } from "../ask.ts";
import { EXIT } from "../exit.ts";
import { jsonObject } from "../flag-values.ts";
import { type StoreFlags, withClusterFlag, withExistingStoreFlags } from "../flags.ts";
import { print } from "../output/screen.ts";
import { sayHowToGoOn } from "../output/suggestions.ts";
import { withExistingStore } from "../store.ts";

type Flags = StoreFlags & {
  by?: string;
  reason?: string;
  message?: string;
  args?: object;
  result?: unknown;
  value?: string;
};

export function registerDecide(program: Command): void {
  const deciding = (name: string, description: string): Command =>
    withExistingStoreFlags(
      withClusterFlag(
        program.command(name).description(description).argument("<request>", "its id, from treadle reviews"),
      ),
    ).option("--by <name>", "who decides (default: your user name)");
  deciding("approve", "approve a request")
    .option("--message <text>", "what to tell an agent that paused at a limit")
    .action((id: string, flags: Flags) => decide(id, "approve", flags));
  deciding("deny", "deny a request")
    .option("--reason <text>", "why, which the model is told")
    .action((id: string, flags: Flags) => decide(id, "deny", flags));
  deciding("answer", "answer a question, or give the result of an external tool")
    .argument("<value>", "as text, or as JSON")
    .action((id: string, value: string, flags: Flags) => decide(id, "answer", { ...flags, value }));
  deciding("decide", "decide a request of any kind")
    .argument("<decision>", "approve, deny, edit, answer, retry, happened or abandon")
    .option("--args <json>", "for edit: the new arguments", jsonObject)
    .option("--value <value>", "for answer: the answer, as text or as JSON")
    .option("--result <text>", "for happened: what the tool would have returned")
    .option("--reason <text>", "for deny and abandon: why")
    .option("--message <text>", "for approve at a limit: what to tell the agent")
    .action(decide);
}

function decide(id: string, word: string, flags: Flags): Promise<void> {
  const { store: _store, restate: _restate, scope, by = currentUser(), ...rest } = flags;
  return withExistingStore(flags, async (app) => {
    const { request } = (await findRequest(hostOf(app).engine, id)) ?? {};
    if (!request || (scope !== undefined && request.scope !== scope)) {
      throw new TreadleError("bad_input", `There is no request "${id}". "treadle reviews" lists them.`);
    }
    const answer = rest.value === undefined ? undefined : await answerFrom(request, rest.value);
    const decision = { ...rest, ...answer, decision: word, by } as Decision;
    const problem = await problemWithDecision(request, decision);
    if (problem) throw new TreadleError("bad_input", problem);
    const outcome = await app.decide(id, decision, { scope });
    print(outcome);
    if (outcome !== "applied") process.exitCode = EXIT.incomplete;
    else await sayHowToGoOn(app, request, flags.store);
  });
}
