import type { VNode } from "preact";
import type { AgentInfo } from "../api.ts";

interface Bound {
  value: string | undefined;
  set(value: string): void;
}

interface TextAreaProps extends Bound {
  label: string;
  class?: string;
  required?: boolean;
  autofocus?: boolean;
}

export function TextArea({ label, set, ...attributes }: TextAreaProps): VNode {
  return (
    <label>
      {label}
      <textarea rows={2} {...attributes} onInput={({ currentTarget }) => set(currentTarget.value)} />
    </label>
  );
}

export function AgentSelect({ agents, label, value, set }: Bound & { agents: AgentInfo[]; label?: string }): VNode {
  return (
    <label class="agent">
      {label}
      <select aria-label="Agent" value={value} onChange={({ currentTarget }) => set(currentTarget.value)}>
        {agents.map(({ name }) => (
          <option key={name}>{name}</option>
        ))}
      </select>
    </label>
  );
}
