#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { loadEnvFile } from "../agents/secrets.ts";
import { codeOf, isTreadleError, messageOf } from "../core/errors.ts";
import { packageVersion } from "../core/package.ts";
import { oneLine } from "../platform/terminal.ts";
import { unwritable } from "../records/destination.ts";
import { flushTelemetry } from "../telemetry/index.ts";
import { containRejections } from "../tools/pipeline/stray-rejections.ts";
import { registerCancel } from "./commands/cancel.ts";
import { registerChat } from "./commands/chat.ts";
import { registerCheck } from "./commands/check.ts";
import { registerCluster } from "./commands/cluster.ts";
import { registerDecide } from "./commands/decide.ts";
import { registerDoctor } from "./commands/doctor.ts";
import { registerEval } from "./commands/eval.ts";
import { registerExport } from "./commands/export.ts";
import { registerFork } from "./commands/fork.ts";
import { registerGenerate } from "./commands/generate.ts";
import { registerInit } from "./commands/init.ts";
import { registerLabels } from "./commands/labels.ts";
import { registerMcp } from "./commands/mcp.ts";
import { registerMemories } from "./commands/memories.ts";
import { registerMessages } from "./commands/messages.ts";
import { registerPrune } from "./commands/prune.ts";
import { registerReplay } from "./commands/replay.ts";
import { registerResume } from "./commands/resume.ts";
import { registerReviews } from "./commands/reviews.ts";
import { registerRun } from "./commands/run.ts";
import { registerRuns } from "./commands/runs.ts";
import { registerServe } from "./commands/serve.ts";
import { registerShow } from "./commands/show.ts";
import { registerSignIn } from "./commands/sign-in.ts";
import { registerTune } from "./commands/tune.ts";
import { registerWorker } from "./commands/worker.ts";
import { EXIT } from "./exit.ts";
import { screen } from "./output/screen.ts";

/** These are the machine's doing. Any other error of ours is a mistake in the command or in its input. */
const NOT_USAGE = /^(store_(locked|full|failed|unavailable)|cluster_failed|redis_|claim_lost|output_|download_failed)/;

const program = new Command("treadle")
  .description("Runs ReAct agents so that they finish.")
  .version(packageVersion())
  .showSuggestionAfterError()
  .exitOverride();

registerRun(program);
registerChat(program);
registerEval(program);
registerTune(program);
registerLabels(program);
registerRuns(program);
registerShow(program);
registerReviews(program);
registerDecide(program);
registerMessages(program);
registerResume(program);
registerFork(program);
registerReplay(program);
registerExport(program);
registerCheck(program);
registerCancel(program);
registerPrune(program);
registerMemories(program);
registerServe(program);
registerMcp(program);
registerSignIn(program);
registerWorker(program);
registerCluster(program);
registerDoctor(program);
registerInit(program);
registerGenerate(program);

let printError: unknown;
process.stdout.on("error", (error) => {
  printError ??= error;
});
process.stderr.on("error", () => {});

containRejections();

try {
  loadEnvFile(".env");
  await program.parseAsync();
  await checkPrinted();
} catch (error) {
  process.exitCode = exitCodeFor(error);
  if (!(error instanceof CommanderError) && codeOf(error) !== "output_closed") {
    // A message that points at a place in a line needs its own lines.
    screen.line(`treadle: ${/\n\s*\^/.test(messageOf(error)) ? messageOf(error) : oneLine(messageOf(error))}`, "red");
    if (process.env.TREADLE_DEBUG) console.error(error);
  }
}

if (!(await flushTelemetry()))
  screen.line("Some spans or metrics could not be exported. Check that the collector can be reached.", "yellow");

// The agent's module may have left a pool or a timer open, which must not keep a finished command alive.
await Promise.all([process.stdout, process.stderr].map(flushed));
process.exit();

function flushed(stream: NodeJS.WriteStream): Promise<unknown> {
  return new Promise((done) => stream.write("", done));
}

/** Throws if standard output has lost something, as on a full disk. A reader that has had enough, such as `head`, is no error. */
async function checkPrinted(): Promise<void> {
  await flushed(process.stdout);
  // A stream emits its error after it has called back.
  await new Promise(setImmediate);
  const failure = printError === undefined ? undefined : unwritable("Standard output", printError);
  if (failure?.code === "output_failed") throw failure;
}

function exitCodeFor(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.completed : EXIT.usage;
  return isTreadleError(error) && !NOT_USAGE.test(error.code) ? EXIT.usage : EXIT.incomplete;
}
