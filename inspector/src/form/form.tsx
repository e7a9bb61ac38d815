// A form made from a JSON Schema. Edits, answers, signals and Try all use it.
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { JsonSchema } from "../../../src/core/json.ts";
import type { Check } from "../../../src/server/inspector/shapes.ts";
import { Problem } from "../ui/parts.tsx";
import { blankOf, readDraft, TypedText } from "./draft.ts";
import { Field } from "./field.tsx";

interface Form {
  schema: JsonSchema;
  draft: unknown;
  check: Check;
  set(draft: unknown): void;
  reset(): void;
  /** Resolves to nothing if the value does not pass, and then shows why. */
  read(check?: (value: unknown) => Promise<Check>): Promise<{ value: unknown } | undefined>;
}

export function useForm(schema: JsonSchema, initial?: unknown): Form {
  const first = (): unknown => initial ?? blankOf(schema, schema);
  const [draft, setDraft] = useState(first);
  const [check, setCheck] = useState<Check>({});
  return {
    schema,
    draft,
    check,
    set: setDraft,
    reset: () => setDraft(first()),
    async read(ask) {
      const { value, issues } = readDraft(draft, schema);
      const found = issues.length > 0 ? { issues } : ((await ask?.(value)) ?? {});
      setCheck(found);
      return found.issues || found.problem ? undefined : { value };
    },
  };
}

export function FormFields({ form, label }: { form: Form; label: string }): VNode {
  const { schema, draft, check, set } = form;
  const box = useRef<HTMLDivElement>(null);
  const [wantsJson, setWantsJson] = useState(false);
  useEffect(() => box.current?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus(), [check]);

  function switchView(): void {
    const { value, issues } = readDraft(draft, schema);
    // Text that is not JSON has no fields to show, and would be lost.
    if (wantsJson && draft !== undefined && issues.length > 0) return void form.read();
    setWantsJson(!wantsJson);
    if (wantsJson) set(value === undefined ? blankOf(schema, schema) : value);
    else set(value === undefined ? undefined : new TypedText(JSON.stringify(value, null, 2), "json"));
  }

  const field = { label, schema: wantsJson ? {} : schema, root: schema, path: [], required: true, draft };
  return (
    <div ref={box} class="form schema">
      <Field {...field} issues={check.issues ?? []} onChange={set} />
      {!check.issues && <Problem of={check} />}
      <button type="button" class="link" onClick={switchView}>
        {wantsJson ? "Use the form" : "Write JSON"}
      </button>
    </div>
  );
}
