// Exactly what the model was sent at one turn.
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import type { Message, Part } from "../../../src/core/messages.ts";
import type { PastRequest } from "../../../src/react/turn/past-request.ts";
import { api } from "../api.ts";
import { counted, number } from "../format.ts";
import { useLoaded } from "../hooks.ts";
import { Await, Choice, Dialog } from "../ui/parts.tsx";
import { oneLine, Text, Value } from "../ui/value.tsx";
import { turnName } from "./spans.ts";
import type { RunState } from "./state.ts";

export interface TurnRef {
  state: RunState;
  turnId: string;
}

const VIEWS = [
  ["read", "Readable"],
  ["json", "JSON"],
] as const;

export function RequestDialog({ turn, onShowRequest }: { turn: TurnRef; onShowRequest(turn?: TurnRef): void }): VNode {
  const { state, turnId } = turn;
  const [view, setView] = useState<"read" | "json">("read");
  const loaded = useLoaded(`${state.id} ${turnId}`, () => api.request(state.id, turnId));
  const numbers = new Map(
    state.steps.flatMap((step) => {
      if (step.kind === "retries") return step.failures.slice(-1).map(({ turnId }) => [turnId, step.number] as const);
      return step.kind === "turn" ? [[step.turnId, step.number] as const] : [];
    }),
  );
  const turns = [...numbers.keys()];

  const move = (label: string, by: number): VNode => {
    const to = turns[turns.indexOf(turnId) + by];
    return (
      <button type="button" aria-disabled={!to} onClick={() => to && onShowRequest({ state, turnId: to })}>
        {label}
      </button>
    );
  };

  const controls = (
    <div class="row apart">
      <Choice label="View" options={VIEWS} value={view} onChange={setView} />
      <div class="row">
        {move("Previous", -1)}
        {move("Next", 1)}
      </div>
    </div>
  );
  const title = `${turnName(numbers.get(turnId) ?? state.replies + 1)}: what the model was sent`;
  return (
    <Dialog title={title} controls={controls} onClose={() => onShowRequest()}>
      <Await loaded={loaded}>
        {(request) =>
          view === "json" ? <Text code whole text={JSON.stringify(request, null, 2)} /> : <Readable request={request} />
        }
      </Await>
    </Dialog>
  );
}

function Readable({ request }: { request: PastRequest }): VNode {
  const { model, protocol, sampling, toolChoice, system, tools, format, messages } = request;
  return (
    <>
      <Value value={{ model, protocol, ...(toolChoice && { toolChoice }), ...sampling }} />
      {system && (
        <Section by="system">
          <Text text={system} />
        </Section>
      )}
      {tools.length > 0 && (
        <Section by={counted(tools.length, "tool")}>
          {tools.map(({ name, ...rest }) => (
            <details key={name}>
              <summary>
                <code>{oneLine(name)}</code>
              </summary>
              <Value value={rest} />
            </details>
          ))}
        </Section>
      )}
      {format && (
        <Section by="required format">
          <Text code text={JSON.stringify(format, null, 2)} />
        </Section>
      )}
      {messages.map((message, index) => (
        <MessageSection key={index} message={message} />
      ))}
    </>
  );
}

function Section({ by, note, children }: { by: string; note?: string; children: ComponentChildren }): VNode {
  return (
    <section class="well said" data-by={by}>
      <h3>
        {by} <span class="faint">{note}</span>
      </h3>
      {children}
    </section>
  );
}

function MessageSection({ message }: { message: Message }): VNode {
  const note = message.role === "tool" ? `${message.name} · ${message.callId}${message.isError ? " · error" : ""}` : "";
  return (
    <Section by={message.role} note={oneLine(note)}>
      {message.content.map((part, index) => (
        <MessagePart key={index} part={part} />
      ))}
      {message.role === "assistant" &&
        message.calls?.map(({ id, name, args }) => <Text key={id} code text={`${name}(${JSON.stringify(args)})`} />)}
    </Section>
  );
}

function MessagePart({ part }: { part: Part }): VNode {
  if (part.type === "file") {
    const size = number(Math.floor(part.data.replace(/=+$/, "").length * 0.75));
    return <p class="faint">{oneLine(`File ${part.name ?? ""} (${part.mediaType}, ${size} bytes)`)}</p>;
  }
  return (
    <div class={part.type === "reasoning" ? "thought" : undefined}>
      <Text text={part.text} />
    </div>
  );
}
