import type { VNode } from "preact";
import { useContext, useRef, useState } from "preact/hooks";
import type { Decision, ReviewRequest } from "../../../src/core/review.ts";
import { api } from "../api.ts";
import { useLoaded } from "../hooks.ts";
import { SharedContext } from "../shared.ts";
import { Await, Empty, Heading } from "../ui/parts.tsx";
import { oneLine } from "../ui/value.tsx";
import { DECIDED, NAME, Review } from "./review.tsx";

const SHOWN = 50;

export function ReviewsPage(): VNode {
  const { viewer } = useContext(SharedContext);
  const loaded = useLoaded(
    "inbox",
    () => api.reviews(SHOWN),
    () => 2000,
  );
  const [last, setLast] = useState<{ id: string; text: string }>();
  // A request that someone else decides keeps its place, so that no other slides under the pointer.
  const shown = useRef(new Map<string, ReviewRequest>()).current;
  const open = new Set(loaded.data?.reviews.map(({ id }) => id));
  for (const request of loaded.data?.reviews ?? []) if (request.id !== last?.id) shown.set(request.id, request);
  for (const id of shown.keys()) if (shown.size > 2 * SHOWN && !open.has(id)) shown.delete(id);
  const status = useRef<HTMLParagraphElement>(null);

  function onDecided({ id, tool, runId }: ReviewRequest, { decision }: Decision): void {
    setLast({ id, text: oneLine(`${DECIDED[decision]}: ${tool ? `${tool} in ` : ""}${runId}`) });
    for (const each of shown.keys()) if (each === id || !open.has(each)) shown.delete(each);
    loaded.reload();
    // Not the next request's button, which a key that is still held down would press.
    status.current?.focus({ preventScroll: true });
  }

  return (
    <>
      <Heading title="Reviews" about="What waits for a person, oldest first.">
        {viewer?.choosesName && (
          <input
            type="text"
            aria-label="Your name, for the log"
            placeholder="Your name, for the log"
            maxLength={200}
            defaultValue={localStorage.getItem(NAME) ?? ""}
            onInput={({ currentTarget }) => localStorage.setItem(NAME, currentTarget.value)}
          />
        )}
      </Heading>
      <p ref={status} class={last ? "notice good" : "unseen"} role="status" tabIndex={-1}>
        {last?.text}
      </p>
      <Await loaded={loaded}>
        {({ next }) =>
          shown.size === 0 ? (
            <Empty icon="check" title="Nothing waits for review">
              <p>
                A call to a tool with <code>requiresReview</code> appears here before it runs, as does a run that
                reaches its limit.
              </p>
            </Empty>
          ) : (
            <>
              {[...shown.values()].map((request) => (
                <Review
                  key={request.id}
                  request={request}
                  linked
                  closed={!open.has(request.id)}
                  onDecided={(decision) => onDecided(request, decision)}
                />
              ))}
              {next && <p class="none">More appear as these are decided.</p>}
            </>
          )
        }
      </Await>
    </>
  );
}
