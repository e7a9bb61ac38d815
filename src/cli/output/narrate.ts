import type { RunEvent } from "../../core/events.ts";
import { asText } from "../../core/json.ts";
import type { Result } from "../../core/result.ts";
import { clip } from "../../core/text.ts";
import { withdrawalNote } from "../../core/withdrawals.ts";
import { oneLine } from "../../platform/terminal.ts";
import { screen } from "./screen.ts";

/** Shows a run's thoughts, calls and answer as they come. Resolves to its result and its last `seq`. */
export async function narrate(events: AsyncIterable<RunEvent>): Promise<{ result: Result; seq: number }> {
  let seq = 0;
  /** The type of this turn's last delta, if it has had any. */
  let flowing: string | undefined;
  let lastStarted: string | undefined;
  const started = new Set<string>();
  const said = new Map<string, string>();
  for await (const event of events) {
    seq = event.seq ?? seq;
    const indent = event.parentRunId === undefined ? "" : "    ";
    const say = (text: string, style?: Parameters<typeof screen.line>[1]): void =>
      screen.line(indent + clip(oneLine(text), 300), style);
    switch (event.type) {
      case "AGENT_TURN_STARTED":
        flowing = undefined;
        break;
      case "TEXT_DELTA":
      case "REASONING_DELTA":
        if (indent) break;
        if (flowing !== event.type) screen.endLine();
        flowing = event.type;
        screen.write(event.text, event.type === "REASONING_DELTA" ? "dim" : undefined);
        break;
      case "AGENT_TURN_COMPLETED":
        said.set(event.runId, event.text);
        if (!flowing && !indent && event.reasoning) screen.line(event.reasoning, "dim");
        if (!flowing && !indent && event.text) screen.line(event.text);
        screen.endLine();
        break;
      case "AGENT_TURN_WITHDRAWN":
        say(`(${withdrawalNote(event.reason, said.get(event.runId) ?? "")})`, "dim");
        break;
      case "TOOL_EXECUTION_STARTED":
        lastStarted = event.callId;
        started.add(`${event.runId} ${event.callId}`);
        say(`→ ${event.tool} ${JSON.stringify(event.args)}`, "cyan");
        break;
      case "TOOL_EXECUTION_COMPLETED":
        say(`← ${event.callId === lastStarted ? "" : `${event.tool}: `}${event.text}`, "dim");
        break;
      case "TOOL_EXECUTION_FAILED": {
        const isShown = started.has(`${event.runId} ${event.callId}`);
        say(`✗ ${isShown ? "" : `${event.tool} ${JSON.stringify(event.args)}: `}${event.text}`, "red");
        break;
      }
      case "ACTION_FAILED":
        say(`✗ ${event.text}`, "red");
        break;
      case "TOOL_PROGRESS":
        say(`… ${asText(event.data)}`, "dim");
        break;
      case "RUN_STEERED":
        say(`> ${event.message}`, "yellow");
        break;
      case "ACTION_STARTED":
        say(`• ${event.action}`, "dim");
        break;
      case "AGENT_CHECKPOINT_COMPLETED":
        say(`(Checkpoint: ${event.verdict.kind}. ${event.verdict.reason ?? ""})`, "dim");
        break;
      case "CONTEXT_WINDOW_STATUS_UPDATED":
        if (event.compactedFrom) say(`(Compacted from ${event.compactedFrom} to ${event.usedTokens} tokens.)`, "dim");
        break;
      case "RUN_FINISHED":
        screen.endLine();
        return { result: event.result, seq };
    }
  }
  throw new Error("A stream always ends with RUN_FINISHED.");
}
