import type { VNode } from "preact";
import { useId } from "preact/hooks";
import { isObject, type JsonSchema } from "../../../src/core/json.ts";
import type { Issue } from "../../../src/core/schema.ts";
import { Icon } from "../ui/icons.tsx";
import { brief, oneLine } from "../ui/value.tsx";
import { blankOf, emptyOf, TypedText } from "./draft.ts";
import { fieldsOf, hintsOf, itemsOf, type Shape, shapeOf } from "./schema.ts";

interface FieldProps {
  label: string;
  schema: JsonSchema;
  root: JsonSchema;
  path: readonly string[];
  required: boolean;
  draft: unknown;
  issues: readonly Issue[];
  onChange(draft: unknown): void;
}

/** A value that its control could not show, such as a text where a list belongs, is shown as JSON. */
function kindFor({ kind, choices, nullable }: Shape, draft: unknown): Shape["kind"] {
  if (draft instanceof TypedText) return draft.as;
  if (draft === undefined || (draft === null && nullable)) return kind;
  const fits = {
    text: typeof draft === "string",
    number: typeof draft === "number",
    choice: choices.includes(draft),
    list: Array.isArray(draft),
    object: isObject(draft),
    json: true,
  };
  return fits[kind] ? kind : "json";
}

export function Field(props: FieldProps): VNode {
  const { label, schema, root, path, required, draft, onChange } = props;
  const id = useId();
  const shape = shapeOf(schema, root);
  const kind = kindFor(shape, draft);
  const isGroup = kind === "list" || kind === "object";
  const hasParts = isGroup && draft !== undefined && draft !== null;
  const issues = props.issues.filter(
    ([at]) => path.every((step, index) => at[index] === step) && (!hasParts || at.length === path.length),
  );
  const hint = [shape.schema.description, hintsOf(shape).join(", ")].filter(Boolean).join(" · ");
  const name = (
    <>
      {oneLine(label)}
      <span class="faint">
        {kind === "json" && " (JSON)"}
        {!required && " (optional)"}
      </span>
    </>
  );
  const notes = (
    <div id={`${id}-notes`} class="notes">
      {hint && <p class="faint">{oneLine(hint)}</p>}
      {issues.map(([at, message], index) => (
        <p key={index} class="issue" role="alert">
          {oneLine([at.slice(path.length).join("."), message].filter(Boolean).join(": "))}
        </p>
      ))}
    </div>
  );
  const none = shape.nullable && (
    <label class="check">
      <input
        type="checkbox"
        aria-label={`No ${oneLine(label)}`}
        checked={draft === null}
        onChange={({ currentTarget }) => onChange(currentTarget.checked ? null : emptyOf(schema, root))}
      />
      None (null)
    </label>
  );

  if (isGroup) {
    const isWhole = path.length === 0 && kind === "object";
    return (
      <fieldset class={isWhole ? "form" : "group"} aria-label={isWhole ? label : undefined}>
        {!isWhole && <legend>{name}</legend>}
        {kind === "list" ? <Items {...props} shape={shape} /> : <Fields {...props} shape={shape} />}
        {none}
        {notes}
      </fieldset>
    );
  }
  const about = { id, "aria-describedby": `${id}-notes`, "aria-invalid": issues.length > 0 };
  return (
    <div class="field">
      <div class="row apart">
        <label for={id}>
          <span>{name}</span>
        </label>
        {none}
      </div>
      <Control {...props} shape={{ ...shape, kind }} about={about} />
      {notes}
    </div>
  );
}

type WithShape = FieldProps & { shape: Shape };

function Control({ shape, draft, onChange, about }: WithShape & { about: object }): VNode {
  const { kind, choices, nullable } = shape;
  if (kind === "choice") {
    return (
      <select
        {...about}
        value={choices.indexOf(draft)}
        onChange={({ currentTarget }) => onChange(choices[Number(currentTarget.value)])}
      >
        <option value={-1} />
        {choices.map((choice, index) => (
          <option key={index} value={index}>
            {brief(choice)}
          </option>
        ))}
      </select>
    );
  }
  const isBlank = draft === undefined || (draft === null && nullable);
  const written = kind === "text" ? (draft as string) : JSON.stringify(draft, null, 2);
  const value = draft instanceof TypedText ? draft.text : isBlank ? "" : written;
  const onInput = ({ currentTarget }: Event): void => {
    const text = (currentTarget as HTMLInputElement).value;
    onChange(text === "" ? undefined : kind === "number" || kind === "json" ? new TypedText(text, kind) : text);
  };
  if (kind === "number") return <input {...about} type="text" autocomplete="off" value={value} onInput={onInput} />;
  const style = kind === "json" ? "code" : undefined;
  return <textarea {...about} class={style} rows={2} spellcheck={kind === "text"} value={value} onInput={onInput} />;
}

function Fields({ shape, ...props }: WithShape): VNode {
  const { label, schema, root, path, required, draft, onChange } = props;
  if (!isObject(draft)) {
    return (
      <button type="button" class="link" onClick={() => onChange(emptyOf(schema, root))}>
        <Icon name="plus" /> Add {oneLine(label)}
      </button>
    );
  }
  return (
    <>
      {fieldsOf(shape, draft).map(({ name, ...field }) => (
        <Field
          key={name}
          {...props}
          {...field}
          label={name}
          path={[...path, name]}
          draft={Object.hasOwn(draft, name) ? draft[name] : undefined}
          onChange={(part) => onChange({ ...draft, [name]: part })}
        />
      ))}
      {!required && (
        <button type="button" class="link" onClick={() => onChange(undefined)}>
          Leave out {oneLine(label)}
        </button>
      )}
    </>
  );
}

function Items({ shape, ...props }: WithShape): VNode {
  const { label, root, path, draft, onChange } = props;
  const items = Array.isArray(draft) ? draft : [];
  const schema = itemsOf(shape);
  return (
    <>
      {items.map((item, index) => (
        <div key={index} class="item">
          <Field
            {...props}
            schema={schema}
            label={`${label} ${index + 1}`}
            path={[...path, String(index)]}
            required
            draft={item}
            onChange={(part) => onChange(items.with(index, part))}
          />
          <button
            type="button"
            class="quiet"
            aria-label={`Remove ${oneLine(label)} ${index + 1}`}
            onClick={() => onChange(items.toSpliced(index, 1))}
          >
            <Icon name="cross" />
          </button>
        </div>
      ))}
      <button type="button" class="link" onClick={() => onChange([...items, blankOf(schema, root)])}>
        <Icon name="plus" /> Add to {oneLine(label)}
      </button>
    </>
  );
}
