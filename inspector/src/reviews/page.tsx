import type { VNode } from "preact";
import { useContext, useState } from "preact/hooks";
import { DECISIONS } from "../../../src/core/review.ts";
import { NameField } from "../account.tsx";
import { api } from "../api.ts";
import { number } from "../format.ts";
import { useLoaded, useVisitValue } from "../hooks.ts";
import { SharedContext } from "../shared.ts";
import { Await, Empty, Heading } from "../ui/parts.tsx";
import { ReviewCard } from "./card.tsx";
import { KEYS, useQueueKeys } from "./keys.ts";
import { canDecide, type Tracked, useRequests } from "./requests.ts";
import { DecideTogether, type Verb } from "./together.tsx";

const SHOWN = 50;

/** An answer, or what to do about an interrupted write, is particular to its request. */
const isSelectable = (each: Tracked): boolean => canDecide(each) && DECISIONS[each.request.kind].includes("approve");

export function ReviewsPage(): VNode {
  const { viewer } = useContext(SharedContext);
  const inbox = useLoaded(
    "inbox",
    () => api.reviews(SHOWN),
    () => 2000,
  );
  // The list only adds cards, at the end. Each stays where it is until the person clears it.
  const { shown, cleared } = useVisitValue("cards", () => ({ shown: new Set<string>(), cleared: new Set<string>() }));
  for (const { id } of inbox.data?.reviews ?? []) if (!cleared.has(id)) shown.add(id);
  const { requests, loaded } = useRequests([...shown]);
  const [chosen, setChosen] = useState<readonly string[]>([]);
  const [together, setTogether] = useState<{ verb: Verb; ids: string[] }>();
  useQueueKeys();

  const selectable = requests.filter(isSelectable).map(({ request }) => request.id);
  const selected = selectable.filter((id) => chosen.includes(id));
  const closed = requests.filter(({ status }) => status.state !== "open");
  const toggle = (id: string): void =>
    setChosen(selected.includes(id) ? selected.filter((each) => each !== id) : [...selected, id]);

  function clear(): void {
    for (const { request } of closed) {
      shown.delete(request.id);
      cleared.add(request.id);
    }
    inbox.reload();
  }

  const cards = (
    <>
      <div class="toolbar">
        <label class="check">
          <input
            type="checkbox"
            aria-label="Select all"
            checked={selected.length > 0 && selected.length === selectable.length}
            onChange={({ currentTarget }) => setChosen(currentTarget.checked ? selectable : [])}
          />
          {selected.length > 0
            ? `${selected.length} selected`
            : `${number(requests.length - closed.length)}${inbox.data?.next ? "+" : ""} open`}
        </label>
        <p class="keys faint wide cut">
          {KEYS.map(([key, does]) => (
            <span key={key}>
              <kbd>{key}</kbd> {does}
            </span>
          ))}
        </p>
        {selected.length > 0 ? (
          <div class="row">
            <button type="button" class="primary" onClick={() => setTogether({ verb: "approve", ids: selected })}>
              Approve…
            </button>
            <button type="button" class="danger" onClick={() => setTogether({ verb: "deny", ids: selected })}>
              Deny…
            </button>
          </div>
        ) : (
          <button type="button" aria-disabled={closed.length === 0} onClick={clear}>
            Clear decided
          </button>
        )}
      </div>
      {requests.map((tracked) => {
        const { id } = tracked.request;
        const checkbox = (
          <input
            type="checkbox"
            aria-label="Select"
            aria-keyshortcuts="x"
            disabled={!selectable.includes(id)}
            checked={selected.includes(id)}
            onChange={() => toggle(id)}
          />
        );
        return <ReviewCard key={id} tracked={tracked} inInbox checkbox={checkbox} />;
      })}
      {inbox.data?.next && <p class="none">More appear as these are decided.</p>}
    </>
  );
  const empty = (
    <Empty icon="check" title="Nothing waits for review">
      <p>
        A call to a tool with <code>requiresReview</code> appears here before it runs, as do a run's questions.
      </p>
    </Empty>
  );

  return (
    <>
      <Heading title="Reviews" about="What waits for a person, oldest first.">
        {viewer?.choosesName && <NameField />}
      </Heading>
      {requests.length > 0 ? cards : <Await loaded={shown.size > 0 ? loaded : inbox}>{() => empty}</Await>}
      {together && (
        <DecideTogether
          verb={together.verb}
          requests={requests.filter(({ request }) => together.ids.includes(request.id))}
          onClose={(wasSent) => {
            setTogether(undefined);
            if (wasSent) setChosen([]);
          }}
        />
      )}
    </>
  );
}
