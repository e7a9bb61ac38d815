// What can be made of a stored run: a fork, a replay, and a file for a test.
import type { ComponentChildren, VNode } from "preact";
import { useContext, useState } from "preact/hooks";
import type { RunDetail } from "../../../src/server/inspector/shapes.ts";
import { api } from "../api.ts";
import { useAction, useLoaded, useRequestId } from "../hooks.ts";
import { go, link } from "../router.ts";
import { SharedContext } from "../shared.ts";
import { ActionForm } from "../ui/action-form.tsx";
import { AgentSelect, TextArea } from "../ui/inputs.tsx";
import { Await, Dialog, Notice, Problem } from "../ui/parts.tsx";
import { save } from "../ui/save.ts";
import { Text } from "../ui/value.tsx";

interface Props {
  detail: RunDetail;
  onClose(): void;
}

interface BranchProps extends Props {
  title: string;
  label: string;
  prefix: string;
  /** All that the request holds besides its id and its agent. */
  request: object;
  send(runId: string, body: object): Promise<unknown>;
  children: ComponentChildren;
}

/** Starts a run that branches from this one, under any agent that is served, and then shows the two side by side. */
function BranchDialog({ detail, onClose, title, label, prefix, request, send, children }: BranchProps): VNode {
  const { agents = [] } = useContext(SharedContext);
  const [agent, setAgent] = useState((agents.find(({ name }) => name === detail.agent) ?? agents[0])?.name);
  const { idFor } = useRequestId();
  const action = useAction();
  async function submit(): Promise<void> {
    const id = `${prefix}-${idFor([agent, request])}`;
    await send(detail.id, { ...request, agent, id });
    go(link("compare", detail.id, { with: id }));
  }
  return (
    <Dialog title={title} onClose={onClose}>
      <ActionForm action={action} submit={submit}>
        {children}
        <AgentSelect label="Agent" agents={agents} value={agent} set={setAgent} />
        <Problem of={action} />
        <div class="row">
          <button type="submit" class="primary">
            {action.busy ? "Working…" : label}
          </button>
          <button type="button" onClick={onClose}>
            Back
          </button>
        </div>
      </ActionForm>
    </Dialog>
  );
}

export function ForkDialog({ turn, ...props }: Props & { turn: number }): VNode {
  const [message, setMessage] = useState("");
  const request = { turn, message: message.trim() || undefined };
  return (
    <BranchDialog
      {...props}
      title={`Fork from turn ${turn}`}
      label="Start the fork"
      prefix="run"
      request={request}
      send={api.fork}
    >
      <p>
        A new run keeps all that came before this turn, and goes on from there. Its tools act. A write that this run has
        already made needs approval to be made again.
      </p>
      <TextArea label="Message for the model (optional)" value={message} set={setMessage} />
    </BranchDialog>
  );
}

export function ReplayDialog(props: Props): VNode {
  const [liveReads, setLiveReads] = useState(false);
  return (
    <BranchDialog
      {...props}
      title="Replay this run"
      label="Start the replay"
      prefix="replay"
      request={{ liveReads }}
      send={api.replay}
    >
      <p>
        The model is asked again, under the agent as it is now. Its calls are answered from the record, and nothing is
        written.
      </p>
      <label class="check">
        <input
          type="checkbox"
          checked={liveReads}
          onChange={({ currentTarget }) => setLiveReads(currentTarget.checked)}
        />
        Run the reads that were not recorded
      </label>
    </BranchDialog>
  );
}

const TEST = `import { playback } from "treadle/testing";

await playback(agent, "run.json");`;

export function ExportDialog({ detail: { id }, onClose }: Props): VNode {
  const loaded = useLoaded(`export ${id}`, () => api.exported(id));
  return (
    <Dialog title="Export as a test" onClose={onClose}>
      <Await loaded={loaded}>
        {(file) => (
          <>
            <p>The test needs no model, and fails if the agent would now send anything else.</p>
            <div class="well">
              <Text code text={TEST} />
            </div>
            <Notice tone="warn">{file.warning}</Notice>
            <div class="row">
              <button
                type="button"
                class="primary"
                onClick={() => save("run.json", new Blob([JSON.stringify(file, null, 2)]))}
              >
                Download run.json
              </button>
            </div>
          </>
        )}
      </Await>
    </Dialog>
  );
}
