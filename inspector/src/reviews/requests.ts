// The requests on the screen. Each is asked about by its id, so its state comes from the server and is never inferred from a list.
import { useEffect, useState } from "preact/hooks";
import type { Decision } from "../../../src/core/review.ts";
import type { ReviewContext, ReviewState } from "../../../src/server/inspector/shapes.ts";
import { chosenName } from "../account.tsx";
import { api, asApiError } from "../api.ts";
import { type Loaded, useLoaded } from "../hooks.ts";

const POLL_MS = 1500;
/** While a decided call is about to run. */
const QUICK_POLL_MS = 500;
const IDS_PER_REQUEST = 100;
const MAX_TRACKED = 2000;

export interface Tracked extends ReviewContext {
  status: ReviewState;
  /**
   * What came of this tab's decision. One that is `unanswered` may or may not have arrived; it is `lost` once the
   * server has said that the request is still open. One that is `late` found the request closed.
   */
  attempt?: "sending" | "applied" | "unanswered" | "lost" | "late";
  /** The `version` at which `status` was asked for. An answer to an earlier question is ignored. */
  asOf: number;
}

const tracked = new Map<string, Tracked>();
/** The ids that the server no longer knows. */
const missing = new Set<string>();
const listeners = new Set<() => void>();
let version = 0;

function change(id: string, changes: Partial<Tracked>): void {
  tracked.set(id, { ...(tracked.get(id) as Tracked), ...changes });
  for (const listener of listeners) listener();
}

async function refresh(ids: string[]): Promise<void> {
  const asOf = ++version;
  const unknown = ids.filter((id) => !tracked.has(id));
  const [states, contexts] = await Promise.all([
    api.reviewStates(ids),
    unknown.length > 0 ? api.reviewContexts(unknown) : [],
  ]);
  for (const status of states) {
    const known = tracked.get(status.id);
    const context = contexts.find(({ request }) => request.id === status.id);
    if (!known && !context && status.final) missing.add(status.id);
    if (!known && context) change(status.id, { ...context, status, asOf });
    if (!known || known.asOf > asOf) continue;
    const attempt = known.attempt === "unanswered" && status.state === "open" ? "lost" : known.attempt;
    change(status.id, { status, attempt, asOf });
  }
}

/** The requests in the order given, up to the first that has not been loaded, so that none appears above another. */
export function useRequests(ids: readonly string[]): { requests: Tracked[]; loaded: Loaded<unknown> } {
  const [, redraw] = useState({});
  useEffect(() => {
    const listener = (): void => redraw({});
    listeners.add(listener);
    return () => {
      listeners.delete(listener);
      if (tracked.size > MAX_TRACKED && listeners.size === 0) tracked.clear();
    };
  }, []);
  const due = (): string[] => ids.filter((id) => !missing.has(id) && !tracked.get(id)?.status.final);
  async function load(): Promise<true> {
    for (const left = due(); left.length > 0; ) await refresh(left.splice(0, IDS_PER_REQUEST));
    return true;
  }
  const isAboutToRun = (id: string): boolean => {
    const status = tracked.get(id)?.status;
    return status?.state === "decided" && status.served === true && Date.now() - (status.decidedAt ?? 0) < 5000;
  };
  const loaded = useLoaded(`requests ${ids}`, load, () => (due().some(isAboutToRun) ? QUICK_POLL_MS : POLL_MS));
  const end = ids.findIndex((id) => !tracked.has(id) && !missing.has(id));
  return { requests: ids.slice(0, end < 0 ? undefined : end).flatMap((id) => tracked.get(id) ?? []), loaded };
}

export function canDecide({ status, attempt, mayDecide }: Tracked): boolean {
  return mayDecide && status.state === "open" && (attempt === undefined || attempt === "lost");
}

/** Rejects only if the server has refused the decision, and the request is as it was. */
export async function decide(id: string, given: Decision): Promise<void> {
  if (!canDecide(tracked.get(id) as Tracked)) return;
  change(id, { attempt: "sending" });
  let attempt: Tracked["attempt"] = "applied";
  try {
    await api.decide(id, { ...given, by: chosenName() });
  } catch (thrown) {
    const error = asApiError(thrown);
    if (error.isUnanswered) attempt = "unanswered";
    else if (error.status === 409 || error.status === 410) attempt = "late";
    else {
      change(id, { attempt: undefined });
      throw error;
    }
  }
  // Polls that are already under way may not know of this decision.
  change(id, { attempt, asOf: ++version });
  await refresh([id]).catch(() => {});
}
