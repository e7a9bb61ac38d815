// Places are in the address's fragment, so the page works under whatever path the server is mounted at.
import { useEffect, useState } from "preact/hooks";

export type Query = Record<string, string | undefined>;

export interface Place {
  page: string;
  /** The run or job that the page is about. */
  name?: string;
  query: Query;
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
  return { page: page || "jobs", name: name && decoded(name), query: Object.fromEntries(new URLSearchParams(query)) };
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
    const update = (): void => setPlace(here());
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  return place;
}
