import type { Fact } from "../../core/facts.ts";
import type { Json } from "../../core/json.ts";
import type { Letter, RunQuery, RunRow } from "../../core/store.ts";
import type { Database } from "./database.ts";

/** A row of `treadle.runs`, as JSON. */
export interface Stored extends Omit<RunRow, "wakeAt" | "createdAt" | "updatedAt" | "summary"> {
  wake_at: number | null;
  created_at: number;
  updated_at: number;
  summary: string | null;
  decided_epoch: number;
}

export function rowOf({ wake_at, created_at, updated_at, summary, decided_epoch, ...rest }: Stored): RunRow {
  const parsed = summary === null ? null : JSON.parse(summary);
  return { ...rest, wakeAt: wake_at, createdAt: created_at, updatedAt: updated_at, summary: parsed };
}

async function runs(db: Database, rest: string, values: unknown[], name?: string): Promise<RunRow[]> {
  const rows = await db.read<{ run: string }>(`SELECT to_json(r)::text AS run FROM ${rest}`, values, name);
  return rows.map(({ run }) => rowOf(JSON.parse(run)));
}

const same = (column: string, other: string): string =>
  `${column} IS NOT NULL AND treadle.digest(${column}) = treadle.digest(${other})`;

export async function find(db: Database, run: number | { scope: string; id: string }): Promise<RunRow | undefined> {
  const [row] = await (typeof run === "number"
    ? runs(db, "treadle.runs r WHERE no = $1", [run], "by_no")
    : runs(db, `treadle.runs r WHERE ${same("id", "$1")} AND ${same("scope", "$2")}`, [run.id, run.scope], "by_id"));
  return row;
}

export function list(db: Database, query: RunQuery): Promise<RunRow[]> {
  const where = ["true"];
  const values: unknown[] = [];
  const narrow = (value: unknown, test: (param: string) => string): void => {
    if (value !== undefined && value !== null) where.push(test(`$${values.push(value)}`));
  };
  for (const field of ["agent", "parent", "status"] as const) narrow(query[field], (param) => `${field} = ${param}`);
  for (const field of ["job", "key"] as const) narrow(query[field], (param) => same(field, param));
  narrow(query.scope, (param) => {
    if (query.key !== undefined) return same("scope", param);
    // The default scope is left out of the index of scopes.
    return query.scope === "" ? `scope = ${param}` : `scope <> '' AND ${same("scope", param)}`;
  });
  narrow(query.after, (param) => `no > ${param}`);
  narrow(query.before, (param) => `no < ${param}`);
  if (query.parent === null) where.push("parent IS NULL");
  if (query.ended !== undefined) where.push(query.ended ? "ended" : "NOT ended");
  if (query.unread) where.push("NOT ended AND posted > taken");
  if (query.undecided) where.push("status = 'waiting_for_review' AND decided_epoch <> epoch");
  if (query.unclaimed) where.push("epoch = 0");
  if (query.waking) where.push("wake_at IS NOT NULL");
  if (query.unindexed) where.push("no IN (SELECT no FROM treadle.words WHERE opening IS NULL)");
  if (query.search) {
    const param = (value: string): string => `$${values.push(value)}`;
    // A term has no wildcards, since it has no punctuation.
    const patterns = query.search.terms.map((term) => param(`%${term}%`));
    const hasTerms = patterns.map((pattern) => `(opening LIKE ${pattern} OR answer LIKE ${pattern})`).join(" AND ");
    const withId = `ARRAY(SELECT no FROM treadle.runs WHERE ${same("id", param(query.search.id))})`;
    where.push(`no IN (SELECT no FROM treadle.words WHERE ${hasTerms} OR no = ANY (${withId}))`);
  }
  const order = `${query.waking ? "wake_at" : "no"}${query.newestFirst ? " DESC" : ""}`;
  const limit = `$${values.push(query.limit)}`;
  return runs(db, `treadle.runs r WHERE ${where.join(" AND ")} ORDER BY ${order} LIMIT ${limit}`, values);
}

/**
 * Each part of the union uses an index, so parked runs are never scanned, however many there are. Of a key's runs, only the
 * oldest can be due, or one whose first fact lets it overtake others.
 */
export function unattended(db: Database, agents: readonly string[], limit: number): Promise<RunRow[]> {
  return runs(
    db,
    `(SELECT * FROM treadle.runs WHERE NOT ended AND posted > taken
      UNION SELECT * FROM treadle.runs WHERE NOT ended AND status = 'running'
      UNION SELECT * FROM treadle.runs WHERE wake_at <= $2) r
     WHERE parent IS NULL AND agent = ANY ($1) AND NOT treadle.is_alive(owner) AND (key IS NULL OR no = (
       SELECT no FROM treadle.runs head WHERE NOT head.ended AND ${same("head.key", "r.key")}
       AND ${same("head.scope", "r.scope")} ORDER BY no LIMIT 1)
       OR (SELECT strpos(body, '"overtakes":[') > 0 FROM treadle.facts WHERE run = r.no AND place = 0))
     ORDER BY no LIMIT $3`,
    [agents, Date.now(), limit],
  );
}

/** The run's owner, if the server takes it for alive. */
export async function liveOwner(db: Database, no: number): Promise<string | undefined> {
  const text = "SELECT owner FROM treadle.runs WHERE no = $1 AND treadle.is_alive(owner)";
  return (await db.read<{ owner: string }>(text, [no]))[0]?.owner;
}

export async function facts(db: Database, no: number, from: number): Promise<Fact[]> {
  const text = "SELECT body FROM treadle.facts WHERE run = $1 AND place >= $2 ORDER BY place";
  return (await db.read<{ body: string }>(text, [no, from], "facts")).map(({ body }) => JSON.parse(body));
}

export async function inbox(db: Database, no: number, from: number): Promise<Letter[]> {
  const text = "SELECT id, body FROM treadle.letters WHERE run = $1 AND place >= $2 ORDER BY place";
  const rows = await db.read<{ id: string; body: string }>(text, [no, from], "inbox");
  return rows.map(({ id, body }) => ({ id, fact: JSON.parse(body) }));
}

export async function value(db: Database, name: string): Promise<Json | undefined> {
  const text = "SELECT body FROM treadle.named_values WHERE digest = treadle.digest($1)";
  const [found] = await db.read<{ body: string }>(text, [name], "value");
  return found && JSON.parse(found.body);
}

export async function valuesIn(db: Database, group: string): Promise<[string, Json][]> {
  const text =
    "SELECT name, body FROM treadle.named_values WHERE name LIKE 'group:%' AND split_part(name, '/', 1) = $1";
  return (await db.read<{ name: string; body: string }>(text, [group])).map(({ name, body }) => [
    name,
    JSON.parse(body),
  ]);
}
