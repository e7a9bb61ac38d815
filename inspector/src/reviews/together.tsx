// Decides several requests at once, after showing each of them.
import type { VNode } from "preact";
import { useContext, useState } from "preact/hooks";
import { isObject } from "../../../src/core/json.ts";
import { asApiError } from "../api.ts";
import { counted } from "../format.ts";
import { useAction } from "../hooks.ts";
import { SharedContext } from "../shared.ts";
import { TextArea } from "../ui/inputs.tsx";
import { Dialog, Notice } from "../ui/parts.tsx";
import { brief, oneLine, Value } from "../ui/value.tsx";
import { titleOf } from "./kinds.ts";
import { headlineOf } from "./outcome.tsx";
import { decide, type Tracked } from "./requests.ts";

export type Verb = "approve" | "deny";

interface Props {
  verb: Verb;
  requests: Tracked[];
  onClose(wasSent: boolean): void;
}

const ATTEMPTS: Readonly<Record<NonNullable<Tracked["attempt"]>, string>> = {
  sending: "Sending…",
  applied: "Stored",
  unanswered: "No answer came. Finding out…",
  lost: "Not received by the server",
  late: "No longer open",
};

function progressOf(tracked: Tracked): string {
  const { status, attempt } = tracked;
  if (status.state === "open") return attempt ? ATTEMPTS[attempt] : "";
  return `${headlineOf(tracked)}${attempt === "late" || attempt === undefined ? ", before your decision" : ""}`;
}

export function DecideTogether({ verb, requests, onClose }: Props): VNode {
  const { decided } = useContext(SharedContext);
  const [reason, setReason] = useState("");
  const [refusals, setRefusals] = useState<Record<string, string>>();
  const action = useAction();
  const label = `${verb === "approve" ? "Approve" : "Deny"} ${counted(requests.length, "request")}`;
  const titles = requests.map(({ request }) => request.tool ?? titleOf(request));
  const counts = [...new Set(titles)].map((title) => `${titles.filter((each) => each === title).length} × ${title}`);

  function send(): void {
    if (refusals) return;
    action.run(async () => {
      setRefusals({});
      const decision = verb === "approve" ? { decision: verb } : { decision: verb, reason: reason.trim() || undefined };
      for (const { id } of requests.map(({ request }) => request)) {
        await decide(id, decision).catch((error) =>
          setRefusals((others) => ({ ...others, [id]: asApiError(error).message })),
        );
      }
      decided();
    });
  }

  return (
    <Dialog title={`${label}?`} onClose={() => onClose(refusals !== undefined)}>
      <p>{oneLine(counts.join(", "))}</p>
      {requests.some(({ status }) => status.served === false) && (
        <Notice tone="warn">This server lacks the agent of some of these, so they will not run here.</Notice>
      )}
      <ol class="summary">
        {requests.map((tracked) => {
          const { request, input } = tracked;
          return (
            <li key={request.id}>
              <b>{oneLine(titleOf(request))}</b>
              <p class="faint cut">{(isObject(input) ? Object.values(input) : [input]).map(brief).join(" · ")}</p>
              {request.args && <Value value={request.args} whole />}
              {request.result !== undefined && <Value value={{ result: request.result }} whole />}
              <p class={refusals?.[request.id] ? "issue" : "progress"}>
                {oneLine(refusals?.[request.id] ?? progressOf(tracked))}
              </p>
            </li>
          );
        })}
      </ol>
      {verb === "deny" && <TextArea label="Reason (optional)" value={reason} set={setReason} />}
      {/* The button stays where it is afterwards, so that a second tap lands on nothing else. */}
      <form method="dialog" class="row">
        <button
          type="button"
          class={verb === "approve" ? "primary" : "danger"}
          aria-disabled={!!refusals}
          onClick={send}
        >
          {label}
        </button>
        <button type="submit">{refusals ? "Done" : "Back"}</button>
      </form>
    </Dialog>
  );
}
