import { unescape as percentDecoded } from "node:querystring";
import { invalidOption } from "../../core/options.ts";

/** A connection URL, with forms of it for messages that hide the password. */
export interface Address {
  url: string;
  /** Such as `postgres://db.internal:5432/agents`. */
  place: string;
  hide(text: string): string;
}

export function isPostgresUrl(text: string): boolean {
  return /^postgres(ql)?:\/\//i.test(text);
}

export function addressOf(url: string): Address {
  const parsed = typeof url === "string" && isPostgresUrl(url) ? parse(url) : undefined;
  if (!parsed || hasCutPassword(parsed)) {
    throw invalidOption(
      "A PostgreSQL store takes a URL like postgres://user:password@host:5432/database. In the password, percent-encode any of / ? # %.",
    );
  }
  const passwords = [parsed.password, percentDecoded(parsed.password), parsed.searchParams.get("password") ?? ""];
  const host = parsed.host.replace(NO_HOST, "");
  return {
    url,
    place: `postgres://${host}${parsed.pathname}`,
    hide: (text) => passwords.filter(Boolean).reduce((rest, password) => rest.replaceAll(password, "***"), text),
  };
}

/** The same URL, for a command that is suggested to the user. */
export function withoutPassword(url: string): string {
  const parsed = parse(url) as URL;
  parsed.password = "";
  for (const name of ["password", "sslpassword"]) if (parsed.searchParams.has(name)) parsed.searchParams.delete(name);
  return parsed.href.replace(NO_HOST, "");
}

/** Stands in where a URL names a user and leaves the host to `?host=`, which libpq allows and `URL` does not. */
const NO_HOST = "no-host.invalid";

function parse(url: string): URL | undefined {
  const whole = [url, url.replace("@/", `@${NO_HOST}/`)].find((text) => URL.canParse(text));
  return whole === undefined ? undefined : new URL(whole);
}

/** An "@" after the host means that an unescaped character cut the password short, and its rest would be shown. */
function hasCutPassword({ pathname, searchParams, hash }: URL): boolean {
  return [pathname, ...searchParams.keys(), hash].some((part) => part.includes("@"));
}
