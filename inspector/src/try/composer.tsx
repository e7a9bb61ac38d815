// The form that starts a run.
import type { VNode } from "preact";
import { useContext, useMemo, useState } from "preact/hooks";
import { isObject, type JsonObject, type JsonSchema } from "../../../src/core/json.ts";
import { type AgentInfo, type Attachment, api, asApiError, type NewRun } from "../api.ts";
import { TypedText } from "../form/draft.ts";
import { FormFields, useForm } from "../form/form.tsx";
import { useAction, useRequestId, useVisitValue } from "../hooks.ts";
import { SharedContext } from "../shared.ts";
import { ActionForm } from "../ui/action-form.tsx";
import { Icon } from "../ui/icons.tsx";
import { TextArea } from "../ui/inputs.tsx";
import { Problem } from "../ui/parts.tsx";
import { oneLine } from "../ui/value.tsx";

/** An agent without a schema takes the fields that its prompt names, or else a text. */
function schemaOf({ input, fields: { required, optional } }: AgentInfo): JsonSchema {
  if (input && Object.keys(input).length > 0) return input;
  const names = [...required, ...optional];
  const properties = Object.fromEntries(names.map((name) => [name, { type: "string" }]));
  return names.length === 0 ? { type: "string" } : { type: "object", properties, required };
}

function attachmentOf(file: File): Promise<Attachment> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(new Error(`${file.name} could not be read.`));
    reader.onload = () => {
      const data = String(reader.result).replace(/^data:[^,]*,?/, "");
      resolve({ name: file.name, mediaType: file.type || "application/octet-stream", data });
    };
    reader.readAsDataURL(file);
  });
}

function contextIn(text: string): JsonObject | undefined {
  const context = text.trim() === "" ? undefined : new TypedText(text, "json").read();
  if (context !== undefined && !isObject(context)) throw new Error("The context must be a JSON object, in braces.");
  return context as JsonObject | undefined;
}

interface Props {
  agent: AgentInfo;
  thread?: string;
  onStarted(id: string): void;
}

export function Composer({ agent, thread, onStarted }: Props): VNode {
  const { viewer } = useContext(SharedContext);
  const schema = useMemo(() => schemaOf(agent), [agent]);
  const last = useVisitValue<{ input?: unknown }>(`input of ${agent.name}`, () => ({}));
  const form = useForm(schema, thread ? undefined : last.input);
  const [files, setFiles] = useState<File[]>([]);
  const [context, setContext] = useState("");
  const { idFor, done } = useRequestId();
  const action = useAction();

  async function start(): Promise<void> {
    const read = await form.read((input) => api.checkInput(agent.name, input));
    if (!read) return;
    const run: NewRun = { agent: agent.name, input: read.value, thread, context: contextIn(context) };
    if (files.length > 0) run.files = await Promise.all(files.map(attachmentOf));
    const id = `run-${idFor(run)}`;
    await api.start(id, run).catch((error) => {
      if (!asApiError(error).isUnanswered) throw error;
      throw new Error(`${error.message} The run may have started. Sending the same again will not start another.`);
    });
    done();
    last.input = read.value;
    form.reset();
    setFiles([]);
    onStarted(id);
  }

  function attach({ currentTarget }: Event): void {
    const field = currentTarget as HTMLInputElement;
    setFiles([...files, ...(field.files ?? [])]);
    field.value = "";
  }

  return (
    <ActionForm class="card" aria-label="Input" action={action} submit={start}>
      <FormFields form={form} label={schema.type === "string" ? "Message" : "Input"} />
      {viewer?.choosesContext && (
        <details>
          <summary>Context</summary>
          <TextArea
            label="A JSON object that tools see and the model does not"
            class="code"
            value={context}
            set={setContext}
          />
        </details>
      )}
      {files.length > 0 && (
        <div class="row">
          {files.map((file, index) => (
            <span key={index} class="chip">
              <span class="cut">{oneLine(file.name)}</span>
              <button
                type="button"
                class="link"
                aria-label={`Remove ${file.name}`}
                onClick={() => setFiles(files.toSpliced(index, 1))}
              >
                <Icon name="cross" />
              </button>
            </span>
          ))}
        </div>
      )}
      <div class="row">
        <button type="submit" class="primary">
          {thread ? "Send" : "Start the run"}
        </button>
        <label class="button">
          <Icon name="file" /> Attach files
          <input type="file" multiple onChange={attach} />
        </label>
        <span class="faint wide">Ctrl+Enter sends</span>
      </div>
      <Problem of={action} />
    </ActionForm>
  );
}
