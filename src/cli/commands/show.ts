import type { Command } from "commander";
import type { Runtime } from "../../api/agent.ts";
import { hostOf } from "../../api/runtime.ts";
import type { RunEvent } from "../../core/events.ts";
import { asText, toJson } from "../../core/json.ts";
import type { Result } from "../../core/result.ts";
import { clip, counted } from "../../core/text.ts";
import { withdrawalNote } from "../../core/withdrawals.ts";
import { EventFeed } from "../../engine/event-feed.ts";
import { type GraphNode, workflowGraphOf } from "../../workflows/graph.ts";
import { describeRequest } from "../ask.ts";
import { type StoreFlags, withExistingStoreFlags } from "../flags.ts";
import { print, printJson } from "../output/screen.ts";
import { usageText } from "../output/tally.ts";
import { withExistingStore } from "../store.ts";

type Flags = StoreFlags & { json?: boolean; full?: boolean };

const SHOWN = 600;

export function registerShow(program: Command): void {
  const command = program
    .command("show")
    .description("print what happened in a run")
    .argument("<id>", "its id, from treadle runs")
    .option("--full", "do not shorten long texts")
    .option("--json", "print the result, with its input and its trace");
  withExistingStoreFlags(command).action((id: string, flags: Flags) =>
    withExistingStore(flags, (app) => show(app, id, flags)),
  );
}

async function show(app: Runtime, id: string, { scope, json, full }: Flags): Promise<void> {
  const host = hostOf(app);
  const row = await host.mustFind(id, scope);
  const result = (await app.result(id, { scope })) as Result;
  if (json) return printJson({ ...result, input: (await host.engine.read(row)).started.input });

  const labelled = (label: string, text: string, indent = ""): void =>
    print(
      `${indent}${label.padEnd(10)}${(full ? text : clip(text, SHOWN)).replaceAll("\n", `\n${indent}${" ".repeat(10)}`)}`,
    );
  labelled("Run", `${id} (${row.agent}), ${new Date(row.createdAt).toISOString()}`);
  const said = new Map<string, string>();
  const models = new Map<string, string>();
  const started = new Set<string>();
  const { nodes = [] } = (await workflowGraphOf(host.storage, row)) ?? {};
  for await (const event of new EventFeed(host.engine, row, () => true)) {
    if (event.type === "AGENT_TURN_COMPLETED") said.set(event.runId, event.text);
    const lines = linesOf(event, said.get(event.runId) ?? "");
    if (event.type === "TOOL_EXECUTION_STARTED") {
      const call = `${event.runId} ${event.callId}`;
      if (started.has(call)) lines.unshift(["Note", "That try gave no result, so the call is made again."]);
      started.add(call);
    }
    if (event.type === "TOOL_EXECUTION_FAILED" && !started.has(`${event.runId} ${event.callId}`))
      lines.unshift(["Not run", `${event.tool} ${JSON.stringify(event.args)}`]);
    if (event.type === "AGENT_TURN_STARTED" && event.model !== models.get(event.runId)) {
      models.set(event.runId, event.model);
      lines.push(["Model", event.model]);
    }
    for (const [label, text] of nodes.length > 0 ? withNodes(lines, event, nodes) : lines)
      if (text) labelled(label, text, event.parentRunId === undefined ? "" : "    ");
  }
  labelled("Status", `${result.status}${result.reason ? ` (${result.reason.code}): ${result.reason.message}` : ""}`);
  if (result.output !== undefined) labelled("Output", asText(toJson(result.output)));
  for (const request of result.reviews ?? []) labelled("Review", `${request.id}: ${describeRequest(request)}`);
  labelled(
    "Used",
    `${counted(result.iterations, "round")}, ${counted(result.toolCalls.length, "call")}, ${usageText(result.usage)}`,
  );
}

type Line = [label: string, text: string];

/** A workflow's actions are its nodes, and a few of its own that only pass values on. */
function withNodes(lines: Line[], event: RunEvent, nodes: readonly GraphNode[]): Line[] {
  if (event.type === "ACTION_STARTED" && event.parentRunId === undefined) {
    const node = nodes.find(({ id }) => id === event.action);
    return node ? [[node.state === "skipped" ? "Skipped" : "Node", `${node.id} (${node.type})`]] : [];
  }
  const asker = event.type === "CHILD_RUN_STARTED" && nodes.find(({ childRunId }) => childRunId === event.runId);
  return asker ? [["Run of", asker.id], ...lines] : lines;
}

/** `said` is the text of its run's last turn. */
function linesOf(event: RunEvent, said: string): Line[] {
  switch (event.type) {
    case "RUN_STARTED":
    case "CHILD_RUN_STARTED":
      return [["Input", asText(event.input)]];
    case "AGENT_TURN_COMPLETED":
      return [
        ["Thought", event.reasoning],
        ["Said", event.text],
      ];
    case "AGENT_TURN_WITHDRAWN":
      return [["Note", withdrawalNote(event.reason, said)]];
    case "TOOL_EXECUTION_STARTED":
      return [["Call", `${event.tool} ${JSON.stringify(event.args)}`]];
    case "TOOL_EXECUTION_COMPLETED":
      return [["Result", `${event.tool}: ${event.text}`]];
    case "TOOL_EXECUTION_FAILED":
    case "ACTION_FAILED":
      return [["Failed", event.text]];
    case "ACTION_STARTED":
      return [["Action", `${event.action}, on ${event.event}`]];
    case "REVIEW_DECIDED": {
      const { decision, by = "someone", ...rest } = event.decision;
      const more = Object.keys(rest).length > 0 ? ` ${JSON.stringify(rest)}` : "";
      return [
        [
          "Decided",
          `${decision} by ${event.expired ? "the deadline" : by} at ${new Date(event.decidedAt).toISOString()}${more}`,
        ],
      ];
    }
    case "RUN_STEERED":
      return [["Steered", event.message]];
    case "AGENT_ESCALATED":
      return [["Escalated", `${event.reason.code}: ${event.reason.message}`]];
    case "SIGNAL_RECEIVED":
      return [["Signal", `${event.name} ${JSON.stringify(event.value)}`]];
    case "RUN_FORKED":
      return [["Forked", `from ${event.fromRunId}, at turn ${event.turn}`]];
    case "AGENT_PROTOCOL_SWITCHED":
      return [["Switched", `to the ${event.protocol} protocol: ${event.text}`]];
    case "AGENT_CHECKPOINT_COMPLETED":
      return [["Verdict", `${event.verdict.kind} ${event.verdict.reason ?? ""}`]];
    case "CONTEXT_WINDOW_STATUS_UPDATED":
      return event.compactedFrom ? [["Compacted", `from ${event.compactedFrom} to ${event.usedTokens} tokens`]] : [];
    default:
      return [];
  }
}
