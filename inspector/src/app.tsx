import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import logo from "../icon.svg";
import { api, type Connection, scope, watchConnection } from "./api.ts";
import { useLoaded } from "./hooks.ts";
import { JobPage, JobsPage } from "./pages/jobs.tsx";
import { ReviewsPage } from "./pages/reviews.tsx";
import { RunsPage } from "./pages/runs.tsx";
import { SignIn } from "./pages/sign-in.tsx";
import { TryPage } from "./pages/try.tsx";
import { link, type Place, search, usePlace } from "./router.ts";
import { RunPage } from "./run/page.tsx";
import { SharedContext } from "./shared.ts";
import { Icon } from "./ui/icons.tsx";
import { Empty, Notice } from "./ui/parts.tsx";
import { oneLine } from "./ui/value.tsx";

const PAGES = [
  ["jobs", "Jobs"],
  ["runs", "Runs"],
  ["reviews", "Reviews"],
  ["try", "Try"],
] as const;

const COUNTED_REVIEWS = 100;
const THEME = "treadle.theme";

export function App(): VNode {
  const [connection, setConnection] = useState<Connection>("open");
  watchConnection(setConnection);
  return connection === "unauthorized" ? <SignIn /> : <Shell lost={connection === "lost"} />;
}

function Shell({ lost }: { lost: boolean }): VNode {
  const place = usePlace();
  const main = useRef<HTMLElement>(null);
  const viewer = useLoaded("viewer", api.viewer, () => 30_000).data;
  const agents = useLoaded("agents", api.agents, () => 30_000).data?.agents;
  const reviews = useLoaded(
    "reviews",
    () => api.reviews(COUNTED_REVIEWS),
    () => 3000,
  );
  const waiting = reviews.data?.reviews.length ?? 0;
  const address = link(place.page, place.name);
  const shown = useRef(address);

  useEffect(() => {
    if (shown.current === address) return;
    shown.current = address;
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [address]);

  return (
    <SharedContext.Provider value={{ viewer, agents, decided: reviews.reload }}>
      <button type="button" class="skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <header class="top">
        <a class="brand" href={link("jobs")}>
          <img src={logo} alt="" />
          Treadle
        </a>
        <nav aria-label="Pages">
          {PAGES.map(([page, name]) => (
            <a key={page} href={link(page)} aria-current={page === place.page ? "page" : undefined}>
              <Icon name={page} />
              {name}
              {page === "reviews" && waiting > 0 && <b class="count">{waiting < COUNTED_REVIEWS ? waiting : "99+"}</b>}
            </a>
          ))}
        </nav>
        <ScopePicker scopes={viewer?.scopes ?? []} page={place.page} />
        <ThemeSwitch />
      </header>
      <main ref={main} tabIndex={-1}>
        {lost && <Notice tone="warn">The server cannot be reached. Reconnecting…</Notice>}
        <Page key={address} {...place} />
      </main>
    </SharedContext.Provider>
  );
}

function Page({ page, name, query }: Place): VNode {
  if (page === "jobs") return name ? <JobPage job={name} /> : <JobsPage />;
  if (page === "runs") return name ? <RunPage id={name} /> : <RunsPage query={query} />;
  if (page === "reviews") return <ReviewsPage />;
  if (page === "try") return <TryPage query={query} />;
  return (
    <Empty icon="alert" title="There is no such page">
      <a href={link("jobs")}>Go to the jobs</a>
    </Empty>
  );
}

function ScopePicker({ scopes, page }: { scopes: string[]; page: string }): VNode | null {
  const names = [...new Set(scope ? [scope, ...scopes] : scopes)];
  if (names.length === 0) return null;
  const choose = (scope: string): void => location.assign(`${location.pathname}${search({ scope })}${link(page)}`);
  return (
    <select aria-label="Scope" value={scope ?? ""} onChange={({ currentTarget }) => choose(currentTarget.value)}>
      <option value="">Default scope</option>
      {names.map((name) => (
        <option key={name} value={name}>
          {oneLine(name)}
        </option>
      ))}
    </select>
  );
}

/** The page follows the system, until the other theme is chosen. */
function ThemeSwitch(): VNode {
  const [chosen, setChosen] = useState(localStorage.getItem(THEME));
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = (chosen ?? system) === "dark" ? "light" : "dark";
  document.documentElement.dataset.theme = chosen ?? "";
  function change(): void {
    if (other === system) localStorage.removeItem(THEME);
    else localStorage.setItem(THEME, other);
    setChosen(localStorage.getItem(THEME));
  }
  return (
    <button type="button" class="quiet" aria-label={`Use the ${other} theme`} onClick={change}>
      <Icon name={other === "dark" ? "moon" : "sun"} />
    </button>
  );
}
