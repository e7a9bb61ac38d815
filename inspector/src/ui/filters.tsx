import type { RefObject, VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { STATUS_NAMES } from "../format.ts";
import { Icon } from "./icons.tsx";

interface Filter {
  value: string | undefined;
  set(value: string): void;
}

/** A ref for a field that keeps what is being typed while the list refreshes. */
function useField(value = ""): RefObject<HTMLInputElement | null> {
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => {
    if (field.current) field.current.value = value;
  }, [value]);
  return field;
}

/** What is typed counts on Enter, or on leaving the field. */
export function FilterField({ label, list, value, set }: Filter & { label: string; list?: string }): VNode {
  const field = useField(value);
  return (
    <input
      ref={field}
      type="text"
      list={list}
      aria-label={label}
      placeholder={label}
      onChange={({ currentTarget }) => set(currentTarget.value)}
    />
  );
}

export function SearchField({ label, value, set }: Filter & { label: string }): VNode {
  const field = useField(value);
  function submit(event: Event): void {
    event.preventDefault();
    set(field.current?.value ?? "");
  }
  return (
    <form class="search" onSubmit={submit}>
      <Icon name="search" />
      <input
        ref={field}
        type="search"
        aria-label={label}
        placeholder={label}
        onInput={({ currentTarget }) => currentTarget.value === "" && set("")}
      />
      <button type="submit">Search</button>
    </form>
  );
}

export function StatusFilter({ value = "", set }: Filter): VNode {
  return (
    <select aria-label="Status" value={value} onChange={({ currentTarget }) => set(currentTarget.value)}>
      <option value="">Any status</option>
      {Object.entries(STATUS_NAMES).map(([status, name]) => (
        <option key={status} value={status}>
          {name}
        </option>
      ))}
    </select>
  );
}
