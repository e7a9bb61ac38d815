import type { VNode } from "preact";
import { useContext, useState } from "preact/hooks";
import { type AgentInfo, api } from "../api.ts";
import { useAction, useLoaded } from "../hooks.ts";
import { go, link, type Query } from "../router.ts";
import { SharedContext } from "../shared.ts";
import { Await, Card, Choice, Empty, Heading, Notice } from "../ui/parts.tsx";
import { oneLine } from "../ui/value.tsx";
import { type Field, fieldsOf, inputOf, jsonIn, objectIn } from "./input.ts";

const WAYS = [
  ["form", "Form"],
  ["json", "JSON"],
] as const;
const AS_JSON: Field[] = [{ kind: "json", required: true }];

export function TryPage({ query }: { query: Query }): VNode {
  const loaded = useLoaded("agents", api.agents);
  return (
    <div class="column">
      <Heading title="Try an agent" about="This starts a real run: the agent's model is called, and its tools act." />
      <Await loaded={loaded}>
        {({ agents }) => {
          const agent = agents.find(({ name }) => name === query.agent) ?? agents[0];
          if (!agent) {
            return (
              <Empty icon="try" title="No agent is served">
                <p>
                  Start the server with one: <code>treadle serve agent.ts</code>
                </p>
              </Empty>
            );
          }
          return (
            <Card>
              <label>
                Agent
                <select
                  value={agent.name}
                  onChange={({ currentTarget }) => go(link("try", undefined, { agent: currentTarget.value }))}
                >
                  {agents.map(({ name }) => (
                    <option key={name}>{name}</option>
                  ))}
                </select>
              </label>
              {agent.description && <p class="faint">{agent.description}</p>}
              <RunForm key={agent.name} agent={agent} thread={query.thread} />
            </Card>
          );
        }}
      </Await>
    </div>
  );
}

function RunForm({ agent, thread }: { agent: AgentInfo; thread: string | undefined }): VNode {
  const { viewer } = useContext(SharedContext);
  const [way, setWay] = useState<"form" | "json">("form");
  const action = useAction();
  const fields = fieldsOf(agent);

  function submit(event: SubmitEvent): void {
    event.preventDefault();
    const data = new FormData(event.target as HTMLFormElement);
    const typed = (name: string): string => String(data.get(name) ?? "");
    action.run(async () => {
      const { id } = await api.start({
        agent: agent.name,
        input: way === "json" ? jsonIn(typed("json"), "The input") : inputOf(fields, data.getAll("form").map(String)),
        thread: typed("thread").trim() || undefined,
        context: typed("context").trim() ? objectIn(typed("context"), "The context") : undefined,
      });
      go(link("runs", id));
    });
  }

  function onKeyDown({ key, ctrlKey, metaKey, currentTarget }: KeyboardEvent): void {
    if (key === "Enter" && (ctrlKey || metaKey)) (currentTarget as HTMLFormElement).requestSubmit();
  }

  return (
    <form class="form" aria-busy={action.busy} onSubmit={submit} onKeyDown={onKeyDown}>
      <div class="row apart">
        <h2>Input</h2>
        <Choice label="How to give the input" options={WAYS} value={way} onChange={setWay} />
      </div>
      {WAYS.map(([name]) => (
        <fieldset key={name} class="form" hidden={name !== way} disabled={name !== way}>
          {(name === "form" ? fields : AS_JSON).map((field) => (
            <Input key={field.name} name={name} field={field} />
          ))}
        </fieldset>
      ))}
      <details open={thread !== undefined}>
        <summary>More options</summary>
        <div class="form">
          <label>
            Thread
            <input
              type="text"
              name="thread"
              defaultValue={thread}
              placeholder="Runs on one thread share a conversation"
            />
          </label>
          {viewer?.choosesContext && (
            <label>
              Context
              <textarea
                name="context"
                class="code"
                rows={2}
                placeholder="A JSON object that tools see and the model does not"
              />
            </label>
          )}
        </div>
      </details>
      {action.problem && <Notice tone="bad">{oneLine(action.problem)}</Notice>}
      <div class="row">
        <button type="submit" class="primary">
          Start the run
        </button>
        <span class="faint wide">or Ctrl+Enter</span>
      </div>
    </form>
  );
}

function Input({ name, field }: { name: string; field: Field }): VNode {
  const { kind, required, choices, description } = field;
  const id = `${name}-${field.name ?? ""}`;
  const common = { id, name, required };
  return (
    <label for={id}>
      <span>
        {field.name ?? (kind === "text" ? "Message" : "The whole input")}
        <span class="faint">
          {kind === "json" && " (JSON)"}
          {!required && " (optional)"}
        </span>
      </span>
      {kind === "choice" && (
        <select {...common}>
          <option value="" />
          {choices?.map((choice, index) => (
            <option key={index} value={index}>
              {String(choice)}
            </option>
          ))}
        </select>
      )}
      {kind === "number" && <input {...common} type="number" step="any" />}
      {(kind === "text" || kind === "json") && (
        <textarea
          {...common}
          class={`${kind === "json" ? "code" : ""}${field.name ? " short" : ""}`}
          rows={field.name ? 2 : 5}
        />
      )}
      {description && <span class="faint">{description}</span>}
    </label>
  );
}
