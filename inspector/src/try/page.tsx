import type { VNode } from "preact";
import { type AgentInfo, api } from "../api.ts";
import { randomId, useLoaded } from "../hooks.ts";
import { go, link, type Query } from "../router.ts";
import { AgentSelect } from "../ui/inputs.tsx";
import { Await, Card, Choice, Empty, Heading } from "../ui/parts.tsx";
import { Composer } from "./composer.tsx";
import { Conversation } from "./conversation.tsx";

const MODES = [
  ["run", "One run"],
  ["conversation", "Conversation"],
] as const;

export function TryPage({ query }: { query: Query }): VNode {
  const loaded = useLoaded("agents", api.agents);
  return (
    <div class="column">
      <Heading title="Try an agent" about="This starts real runs: the agent's model is called, and its tools act." />
      <Await loaded={loaded}>
        {({ agents }) => {
          const agent = agents.find(({ name }) => name === query.agent) ?? agents[0];
          if (agent) return <Trial agents={agents} agent={agent} thread={query.thread} />;
          return (
            <Empty icon="try" title="No agent is served">
              <p>
                Start the server with one: <code>treadle serve agent.ts</code>
              </p>
            </Empty>
          );
        }}
      </Await>
    </div>
  );
}

function Trial({ agents, agent, thread }: { agents: AgentInfo[]; agent: AgentInfo; thread?: string }): VNode {
  const open = (agent: string, isConversation: boolean): void =>
    go(link("try", undefined, { agent, thread: isConversation ? `try-${randomId(8)}` : undefined }));
  return (
    <>
      <Card>
        <div class="filters">
          <AgentSelect agents={agents} value={agent.name} set={(name) => open(name, !!thread)} />
          <Choice
            label="How to try it"
            options={MODES}
            value={thread ? "conversation" : "run"}
            onChange={(mode) => open(agent.name, mode === "conversation")}
          />
          {thread && (
            <button type="button" onClick={() => open(agent.name, true)}>
              Start over
            </button>
          )}
        </div>
        {agent.description && <p class="faint">{agent.description}</p>}
      </Card>
      {thread ? (
        <Conversation key={`${agent.name} ${thread}`} agent={agent} thread={thread} />
      ) : (
        <Composer key={agent.name} agent={agent} onStarted={(id) => go(link("runs", id))} />
      )}
    </>
  );
}
