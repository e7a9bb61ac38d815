import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { isOver, type RunState } from "../run/state.ts";
import { ReviewCard } from "./card.tsx";
import { useRequests } from "./requests.ts";

/** The requests of a run that have been open while it was on the screen. */
export function RequestsOfRun({ state }: { state: RunState }): VNode {
  const ids = useRef(new Set<string>()).current;
  if (!isOver(state)) for (const id of state.undecided) ids.add(id);
  const { requests } = useRequests([...ids]);
  return (
    <>
      {requests.map((tracked) => (
        <ReviewCard key={tracked.request.id} tracked={tracked} />
      ))}
    </>
  );
}
