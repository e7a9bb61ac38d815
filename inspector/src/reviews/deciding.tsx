// The controls of an open request.
import type { VNode } from "preact";
import { useContext, useEffect, useMemo, useRef, useState } from "preact/hooks";
import { api } from "../api.ts";
import { FormFields, useForm } from "../form/form.tsx";
import { fittedTo } from "../form/schema.ts";
import { useAction } from "../hooks.ts";
import { SharedContext } from "../shared.ts";
import { submitOnCtrlEnter } from "../ui/action-form.tsx";
import { TextArea } from "../ui/inputs.tsx";
import { Notice, Problem } from "../ui/parts.tsx";
import { kindOf, type Option } from "./kinds.ts";
import { canDecide, decide, type Tracked } from "./requests.ts";

interface Props {
  tracked: Tracked;
  /** Each is called before the controls go or shrink. */
  onSend(): void;
  onBack(): void;
}

export function Deciding({ tracked, onSend, onBack }: Props): VNode {
  const { request, tool, attempt } = tracked;
  const { decided } = useContext(SharedContext);
  const [asking, setAsking] = useState<Option>();
  const [text, setText] = useState("");
  const given = request.kind === "input" ? undefined : (request.givenArgs ?? request.args);
  const schema = useMemo(
    () => (given ? fittedTo(tool?.parameters ?? {}, given) : (request.schema ?? { type: "string" })),
    [request],
  );
  const form = useForm(schema, given);
  const action = useAction();
  const element = useRef<HTMLFormElement>(null);
  const isBusy = action.busy || !canDecide(tracked);
  const asks = asking?.asks;

  useEffect(() => element.current?.querySelector<HTMLElement>("textarea, input, select")?.focus(), [asking]);

  function submit(option: Option): void {
    if (isBusy) return;
    action.run(async () => {
      const check = (value: unknown) => api.checkDecision(request.id, option.decide(value));
      const read = !option.asks || option.asks.for === "text" ? { value: text.trim() } : await form.read(check);
      if (!read) return;
      onSend();
      await decide(request.id, option.decide(option.asks && read.value));
      decided();
    });
  }

  function back(): void {
    onBack();
    setAsking(undefined);
  }

  return (
    <form
      ref={element}
      class="form"
      aria-busy={isBusy}
      onKeyDown={(event) => (event.key === "Escape" && asking ? back() : submitOnCtrlEnter(event))}
      onSubmit={(event) => {
        event.preventDefault();
        if (asking) submit(asking);
      }}
    >
      {asks?.for === "text" && <TextArea label={asks.label} value={text} set={setText} />}
      {asks && asks.for !== "text" && <FormFields form={form} label={asks.label} />}
      {asking ? (
        <div key="confirm" class="row">
          <button type="submit" class={asking.tone ?? "primary"}>
            {asks?.confirm}
          </button>
          <button type="button" onClick={back}>
            Back
          </button>
        </div>
      ) : (
        <div key="choose" class="row">
          {kindOf(request).options.map((option) => (
            <button
              key={option.label}
              type="button"
              class={option.tone}
              aria-keyshortcuts={option.key}
              // The second click of a double click on Back would land here.
              onClick={({ detail }) => detail < 2 && (option.asks ? setAsking(option) : submit(option))}
            >
              {option.label}
            </button>
          ))}
        </div>
      )}
      <Problem of={action} />
      {attempt === "unanswered" && (
        <Notice tone="warn">No answer came. Finding out whether your decision arrived…</Notice>
      )}
      {attempt === "lost" && (
        <Notice tone="warn">Your decision has not reached the server. You can send it again.</Notice>
      )}
      {attempt === "late" && <Notice tone="warn">This request is no longer open. Finding out why…</Notice>}
    </form>
  );
}
