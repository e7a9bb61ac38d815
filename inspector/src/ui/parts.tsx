import type { ComponentChildren, VNode } from "preact";
import { useEffect, useId, useRef } from "preact/hooks";
import { relative } from "../format.ts";
import type { Loaded } from "../hooks.ts";
import { Icon, type IconName } from "./icons.tsx";
import { oneLine } from "./value.tsx";

type Children = { children?: ComponentChildren };

export function Heading(
  props: Children & { title: string; above?: VNode; badge?: VNode; about?: ComponentChildren },
): VNode {
  const title = oneLine(props.title);
  useEffect(() => {
    document.title = `${title} · Treadle`;
  }, [title]);
  return (
    <header class="heading">
      <div>
        {props.above && <p class="above">{props.above}</p>}
        <div class="title">
          <h1>{title}</h1>
          {props.badge}
        </div>
        {props.about && <p class="about">{props.about}</p>}
      </div>
      <div class="row">{props.children}</div>
    </header>
  );
}

export function Card({ title, aside, children }: Children & { title?: string; aside?: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={title}>
      {title && (
        <header>
          <h2>{title}</h2>
          <div class="faint">{aside}</div>
        </header>
      )}
      {children}
    </section>
  );
}

export function Stat({ label, note, children }: Children & { label: string; note?: ComponentChildren }): VNode {
  return (
    <div class="stat">
      <dt>{label}</dt>
      <dd class="figure">{children}</dd>
      {note && <dd class="faint">{note}</dd>}
    </div>
  );
}

export function When({ at }: { at: number }): VNode {
  const date = new Date(at);
  return (
    <time dateTime={date.toISOString()} title={date.toLocaleString()}>
      {relative(at)}
    </time>
  );
}

export function Empty({ icon, title, children }: Children & { icon: IconName; title: string }): VNode {
  return (
    <div class="empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Notice({ tone, children }: Children & { tone: "bad" | "warn" | "good" | "plain" }): VNode {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {tone !== "plain" && <Icon name={tone === "good" ? "check" : "alert"} />}
      <div>{children}</div>
    </div>
  );
}

export function Loading(): VNode {
  return (
    <div class="loading" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  );
}

/** Shows what has been loaded, or that it is coming, or why it is not. */
export function Await<T>({ loaded, children }: { loaded: Loaded<T>; children: (data: T) => ComponentChildren }): VNode {
  const { data, error, reload } = loaded;
  if (data !== undefined) return <>{children(data)}</>;
  if (!error) return <Loading />;
  return (
    <div role="alert">
      <Empty icon="alert" title={error.status === 404 ? "Not found" : "This could not be loaded"}>
        <p>{oneLine(error.message)}</p>
        <button type="button" onClick={reload}>
          Try again
        </button>
      </Empty>
    </div>
  );
}

interface DialogProps extends Children {
  title: string;
  /** With these it is a panel at the side, whose header holds them. */
  controls?: VNode;
  onClose(): void;
}

/** A tap outside closes only a panel. For the others it may be the second tap on the button that opened them. */
export function Dialog({ title, controls, onClose, children }: DialogProps): VNode {
  const [dialog, id] = [useRef<HTMLDialogElement>(null), useId()];
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog
      ref={dialog}
      class={controls ? "sheet" : "modal"}
      closedby={controls && "any"}
      aria-labelledby={id}
      onClose={onClose}
    >
      <header>
        <div class="row apart">
          <h2 id={id}>{title}</h2>
          <button type="button" class="quiet" aria-label="Close" onClick={() => dialog.current?.close()}>
            <Icon name="cross" />
          </button>
        </div>
        {controls}
      </header>
      {children}
    </dialog>
  );
}

export function Problem({ of }: { of: { problem?: string } }): VNode | null {
  return of.problem ? <Notice tone="bad">{oneLine(of.problem)}</Notice> : null;
}

/** Something with a small heading above it. */
export function Labelled({ label, children }: Children & { label: string }): VNode {
  return (
    <section class="labelled">
      <h3>{label}</h3>
      {children}
    </section>
  );
}

interface ChoiceProps<T> {
  label: string;
  options: readonly (readonly [value: T, name: string])[];
  value: T;
  onChange(value: NoInfer<T>): void;
}

export function Choice<T extends string>({ label, options, value, onChange }: ChoiceProps<T>): VNode {
  return (
    <fieldset class="choice" aria-label={label}>
      {options.map(([option, name]) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {name}
        </button>
      ))}
    </fieldset>
  );
}
