// The steps in which a run did no work: it waited for a person, retried a request, or had no process.
import type { VNode } from "preact";
import { Causes } from "../../../src/core/causes.ts";
import type { ReviewRequest } from "../../../src/core/review.ts";
import { clock, counted, duration } from "../format.ts";
import { decisionText, kindOf } from "../reviews/kinds.ts";
import { detailOf } from "../reviews/outcome.tsx";
import { brief, oneLine, Text } from "../ui/value.tsx";
import { Entry } from "./entry.tsx";
import type { Decided, Retries } from "./state.ts";

export function RetriesEntry({ step, now, aside }: { step: Retries; now: number; aside: VNode | undefined }): VNode {
  const { number, failures, startedAt, endedAt = now } = step;
  const causes = new Causes();
  for (const { reason } of failures) causes.add(reason);
  const title = `${counted(failures.length, "attempt")} at turn ${number} got no reply`;
  return (
    <Entry icon="retry" tone="retry" title={title} note={duration(Math.min(now, endedAt) - startedAt)} aside={aside}>
      {causes.list().map(({ code, message, count }, index) => (
        <div key={index}>
          <code class="faint">
            {count} × {oneLine(code)}
          </code>
          <Text text={message} />
        </div>
      ))}
    </Entry>
  );
}

export function DowntimeEntry({ from, to }: { from: number; to: number }): VNode {
  return (
    <Entry icon="alert" tone="down" title="Downtime" note={`up to ${duration(to - from)}`}>
      <p class="faint">
        Its process stopped after {clock(from, 1000)}. Another took the run up at {clock(to, 1000)}.
      </p>
    </Entry>
  );
}

export function DecisionLine({ request, decided }: { request: ReviewRequest; decided: Decided | undefined }): VNode {
  const { tool, reason, kind, deadline = Infinity } = request;
  let text = "not decided";
  if (decided?.expired) text = decided.decidedAt < deadline ? "Withdrawn by the run" : kindOf(request).expired;
  else if (decided)
    text = [decisionText(request, decided.decision), brief(detailOf(decided.decision)?.[1])].filter(Boolean).join(": ");
  return (
    <p class="text">
      <code>{oneLine(tool ?? reason?.code ?? kind)}</code> ·{" "}
      <span class={decided ? undefined : "faint"}>{oneLine(text)}</span>
    </p>
  );
}
