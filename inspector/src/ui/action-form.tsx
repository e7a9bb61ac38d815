import type { ComponentChildren, VNode } from "preact";
import type { Action } from "../hooks.ts";

interface Props {
  action: Action;
  submit(): Promise<void>;
  class?: string;
  "aria-label"?: string;
  children: ComponentChildren;
}

/** A form that runs `submit` as its action. */
export function ActionForm({ action, submit, ...attributes }: Props): VNode {
  function onSubmit(event: Event): void {
    event.preventDefault();
    action.run(submit);
  }
  return (
    <form class="form" {...attributes} aria-busy={action.busy} onSubmit={onSubmit} onKeyDown={submitOnCtrlEnter} />
  );
}

/** For a form's `onKeyDown`. Enter alone makes a new line. */
export function submitOnCtrlEnter({ key, ctrlKey, metaKey, currentTarget }: KeyboardEvent): void {
  if (key === "Enter" && (ctrlKey || metaKey)) (currentTarget as HTMLFormElement).requestSubmit();
}
