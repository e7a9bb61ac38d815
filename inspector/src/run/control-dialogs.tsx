// What a person can send to a run that is under way.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { api } from "../api.ts";
import { FormFields, useForm } from "../form/form.tsx";
import { useAction, useRequestId } from "../hooks.ts";
import { ActionForm } from "../ui/action-form.tsx";
import { TextArea } from "../ui/inputs.tsx";
import { Dialog, Notice, Problem } from "../ui/parts.tsx";
import { oneLine } from "../ui/value.tsx";

interface Props {
  runId: string;
  onClose(): void;
}

export function SteerDialog({ runId, onClose }: Props): VNode {
  const [message, setMessage] = useState("");
  const [isSent, setSent] = useState(false);
  const action = useAction();
  async function submit(): Promise<void> {
    if (!isSent) await api.steer(runId, message);
    setSent(true);
  }
  return (
    <Dialog title="Steer the run" onClose={onClose}>
      <ActionForm action={action} submit={submit}>
        <TextArea label="Message" autofocus required value={message} set={setMessage} />
        <p class="faint">The model reads it at its next turn. Writes that have not begun are held back.</p>
        <Problem of={action} />
        <SendButtons label="Send the message" isSent={isSent} onClose={onClose} />
      </ActionForm>
    </Dialog>
  );
}

const SIGNAL = {
  type: "object",
  properties: { value: { description: "It becomes the result of the call that waits." } },
};

export function SignalDialog({ runId, name, onClose }: Props & { name: string }): VNode {
  const form = useForm(SIGNAL);
  const [isSent, setSent] = useState(false);
  const { idFor } = useRequestId();
  const action = useAction();
  async function submit(): Promise<void> {
    const read = !isSent && (await form.read());
    if (!read) return;
    const { value } = read.value as { value?: unknown };
    await api.signal(runId, { id: idFor([value]), name, value });
    setSent(true);
  }
  return (
    <Dialog title={oneLine(`Send the signal "${name}"`)} onClose={onClose}>
      <ActionForm action={action} submit={submit}>
        <FormFields form={form} label="Signal" />
        <Problem of={action} />
        <SendButtons label="Send the signal" isSent={isSent} onClose={onClose} />
      </ActionForm>
    </Dialog>
  );
}

/** The dialog stays open afterwards, so that a second tap does not land on a request's button behind it. */
function SendButtons({ label, isSent, onClose }: { label: string; isSent: boolean; onClose(): void }): VNode {
  return (
    <div class="row">
      <button type="submit" class="primary" aria-disabled={isSent}>
        {label}
      </button>
      <button type="button" onClick={onClose}>
        {isSent ? "Done" : "Back"}
      </button>
      {isSent && <Notice tone="good">Sent</Notice>}
    </div>
  );
}

export function CancelDialog({ runId, onClose }: Props): VNode {
  const action = useAction();
  return (
    <Dialog title="Cancel this run?" onClose={onClose}>
      <p>It cannot be resumed afterwards. Its open requests are closed, and what its tools have done stays done.</p>
      <Problem of={action} />
      <div class="row" aria-busy={action.busy}>
        <button type="button" class="danger" onClick={() => action.run(() => api.cancel(runId).then(onClose))}>
          Cancel it for good
        </button>
        <button type="button" onClick={onClose}>
          Keep it
        </button>
      </div>
    </Dialog>
  );
}
