// Places are in the address's fragment, so the page works under whatever path the server is mounted at.
import { useEffect, useLayoutEffect, useState } from "preact/hooks";

export type Query = Record<string, string | undefined>;

export interface Place {
  page: string;
  /** The run or job that the page is about. */
  name?: string;
  query: Query;
  visit: Visit;
}

/** One entry of the tab's history, with what it takes to come back to it as it was left. */
interface Visit {
  cache: Map<string, unknown>;
  left?: { scrollY: number; focusedLink: string | null | undefined };
}

const VISITS_KEPT = 30;
const RESTORE_FOR_MS = 2000;
const visits = new Map<number, Visit>();

export function currentVisit(): Visit {
  if (typeof history.state !== "number") history.replaceState(Math.random(), "");
  const visit = visits.get(history.state) ?? { cache: new Map() };
  visits.set(history.state, visit);
  for (const key of visits.keys()) if (visits.size > VISITS_KEPT && key !== history.state) visits.delete(key);
  return visit;
}

export function search(query: Query): string {
  const text = new URLSearchParams(Object.entries(query).filter((entry): entry is [string, string] => !!entry[1]));
  return text.size > 0 ? `?${text}` : "";
}

export function link(page: string, name?: string, query: Query = {}): string {
  return `#/${page}${name === undefined ? "" : `/${encodeURIComponent(name)}`}${search(query)}`;
}

export function go(href: string): void {
  location.hash = href;
}

function here(): Place {
  const [, page, name, query] = /^#\/([^/?]*)(?:\/([^?]+))?(?:\?(.*))?$/.exec(location.hash) ?? [];
  const params = Object.fromEntries(new URLSearchParams(query));
  return { page: page || "jobs", name: name && decoded(name), query: params, visit: currentVisit() };
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function usePlace(): Place {
  const [place, setPlace] = useState(here);
  useEffect(() => {
    history.scrollRestoration = "manual";
    const update = (): void =>
      setPlace(({ visit }) => {
        visit.left = { scrollY, focusedLink: document.activeElement?.getAttribute("href") };
        return here();
      });
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  useLayoutEffect(() => restore(place.visit), [place.visit]);
  return place;
}

/** The page may be too short until its data has come, so this tries at each frame for a while. */
function restore({ left }: Visit): (() => void) | undefined {
  if (!left) return undefined;
  const until = Date.now() + RESTORE_FOR_MS;
  let frame = 0;
  const attempt = (): void => {
    scrollTo(0, left.scrollY);
    const links = [...document.querySelectorAll<HTMLElement>("main a")];
    links.find((link) => link.getAttribute("href") === left.focusedLink)?.focus({ preventScroll: true });
    if (Math.abs(scrollY - left.scrollY) > 1 && Date.now() < until) frame = requestAnimationFrame(attempt);
  };
  attempt();
  return () => cancelAnimationFrame(frame);
}
