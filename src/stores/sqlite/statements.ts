// What each store operation does to the tables. Writes run inside a transaction that others share.
import type { Fact } from "../../core/facts.ts";
import type { Json } from "../../core/json.ts";
import { openingWords, wordsOf } from "../../core/search.ts";
import type {
  Change,
  Claim,
  Letter,
  NewRun,
  Posting,
  RunChange,
  RunQuery,
  RunRow,
  RunWords,
} from "../../core/store.ts";
import { added, hasUnreadInbox, newRow } from "../rules.ts";
import type { Database, Param } from "./driver.ts";
import type { OpenFile } from "./file.ts";
import { MAX_FACTS } from "./format.ts";

type Stored = Omit<RunRow, "ended" | "summary"> & {
  ended: number;
  summary: string | null;
  decidedEpoch: number;
  _metadata?: unknown;
};

function rowOf({ _metadata, decidedEpoch, ...stored }: Stored): RunRow {
  return { ...stored, ended: stored.ended === 1, summary: stored.summary === null ? null : JSON.parse(stored.summary) };
}

export function find(db: Database, run: number | { scope: string; id: string }): RunRow | undefined {
  const stored =
    typeof run === "number"
      ? db.get<Stored>("SELECT * FROM runs WHERE no = ?", run)
      : db.get<Stored>("SELECT * FROM runs WHERE id = ? AND scope = ?", run.id, run.scope);
  return stored && rowOf(stored);
}

export function admit(db: Database, run: NewRun, facts: readonly Fact[]): { row: RunRow; created: boolean } {
  const known = find(db, run);
  if (known) return { row: known, created: false };
  const row = newRow(run, 0, facts.length);
  const { lastInsertRowid } = db.run(
    "INSERT INTO runs (scope, id, agent, job, key, parent, status, length, createdAt, updatedAt) VALUES (?,?,?,?,?,?,?,?,?,?)",
    ...[
      row.scope,
      row.id,
      row.agent,
      row.job,
      row.key,
      row.parent,
      row.status,
      row.length,
      row.createdAt,
      row.updatedAt,
    ],
  );
  row.no = Number(lastInsertRowid);
  append(db, row.no, 0, facts);
  if (run.parent === null) db.run("INSERT INTO words (no, opening) VALUES (?, ?)", row.no, openingWords(run, facts[0]));
  return { row, created: true };
}

function append(db: Database, no: number, from: number, facts: readonly Fact[]): void {
  for (const [index, fact] of facts.entries()) {
    db.run("INSERT INTO facts VALUES ((? << 24) | ?, ?)", no, from + index, JSON.stringify(fact));
  }
}

export function isOwned({ owners }: OpenFile, row: RunRow | undefined): boolean {
  return typeof row?.owner === "string" && owners.isAlive(row.owner);
}

export function claim(file: OpenFile, no: number, owner: string, outOfTurn = false): Claim {
  const { db, owners } = file;
  const row = find(db, no);
  if (!row) return { kind: "gone" };
  if (row.ended) return { kind: "ended" };
  if (row.owner !== owner && isOwned(file, row)) return { kind: "owned" };
  if (row.key !== null && !outOfTurn) {
    const head = db.get<Stored>(
      "SELECT * FROM runs INDEXED BY unended_runs_by_key WHERE ended = 0 AND key = ? AND scope = ? ORDER BY no LIMIT 1",
      row.key,
      row.scope,
    );
    if (head && head.no !== no) return { kind: "behind", head: rowOf(head) };
  }
  owners.enter();
  db.run("UPDATE runs SET owner = ?, epoch = epoch + 1, status = 'running', wakeAt = NULL WHERE no = ?", owner, no);
  return { kind: "claimed", row: { ...row, owner, epoch: row.epoch + 1, status: "running", wakeAt: null } };
}

export type Committed = "done" | "stale" | "has_mail" | "too_long";

export function commit(db: Database, { run, set = [], add = [] }: Change): Committed {
  const committed = run ? commitRun(db, run) : "done";
  if (committed !== "done") return committed;
  for (const [name, body] of set) setValue(db, name, body);
  for (const [name, amounts] of add) setValue(db, name, added(value(db, name), amounts));
  return "done";
}

function commitRun(db: Database, change: RunChange): Committed {
  const { no, facts, release } = change;
  const now = db.get<{ length: number; posted: number }>(
    "SELECT length, posted FROM runs WHERE no = ? AND epoch = ? AND owner IS NOT NULL",
    no,
    change.epoch,
  );
  if (!now) return "stale";
  if (hasUnreadInbox(change, now.posted)) return "has_mail";
  if (now.length + facts.length > MAX_FACTS) return "too_long";
  append(db, no, now.length, facts);
  const moved = [now.length + facts.length, change.taken, Date.now()];
  if (release) {
    db.run(
      "UPDATE runs SET length = ?, taken = ?, updatedAt = ?, owner = NULL, status = ?, ended = ?, wakeAt = ?, summary = ? WHERE no = ?",
      ...[...moved, release.status, Number(release.ended), release.wakeAt, JSON.stringify(release.summary), no],
    );
    if (release.answer !== undefined) db.run("UPDATE words SET answer = ? WHERE no = ?", wordsOf(release.answer), no);
  } else {
    db.run("UPDATE runs SET length = ?, taken = ?, updatedAt = ? WHERE no = ?", ...moved, no);
  }
  for (const [name, body] of change.keep ?? []) {
    if (!db.get("SELECT 1 AS found FROM named_values WHERE name = ?", name)) setValue(db, name, body);
    db.run("INSERT OR IGNORE INTO kept SELECT ?, rowid FROM named_values WHERE name = ?", no, name);
  }
  return "done";
}

export function value(db: Database, name: string): Json | undefined {
  const found = db.get<{ body: string }>("SELECT body FROM named_values WHERE name = ?", name);
  return found && JSON.parse(found.body);
}

export function valuesIn(db: Database, group: string): [string, Json][] {
  // "0" is the character after "/".
  return db
    .all<{ name: string; body: string }>(
      "SELECT name, body FROM named_values WHERE name > ? AND name < ?",
      `${group}/`,
      `${group}0`,
    )
    .map(({ name, body }) => [name, JSON.parse(body)]);
}

function setValue(db: Database, name: string, body: Json | undefined): void {
  if (body === undefined) {
    // The value's number will be used again, and the next value to have it must not go with these runs.
    db.run("DELETE FROM kept WHERE value = (SELECT rowid FROM named_values WHERE name = ?)", name);
    db.run("DELETE FROM named_values WHERE name = ?", name);
  } else {
    db.run(
      "INSERT INTO named_values (name, body) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET body = excluded.body",
      name,
      JSON.stringify(body),
    );
  }
}

export function post(db: Database, letters: readonly Posting[]): boolean {
  for (const [index, { no, id, fact }] of letters.entries()) {
    const { changes } = db.run(
      "INSERT OR IGNORE INTO letters SELECT no, posted, ?, ? FROM runs WHERE no = ? AND ended = 0",
      ...[id, JSON.stringify(fact), no],
    );
    if (changes > 0) db.run("UPDATE runs SET posted = posted + 1 WHERE no = ?", no);
    else if (index === 0) return false;
  }
  return true;
}

export function markDecided(db: Database, no: number, epoch: number): void {
  db.run("UPDATE runs SET decidedEpoch = epoch WHERE no = ? AND epoch = ?", no, epoch);
}

export function read(db: Database, no: number, from: number): Fact[] {
  return db
    .all<{ body: string }>(
      "SELECT body FROM facts WHERE place >= ((? << 24) | ?) AND place < (? + 1) << 24 ORDER BY place",
      ...[no, from, no],
    )
    .map(({ body }) => JSON.parse(body));
}

export function inbox(db: Database, no: number, from: number): Letter[] {
  return db
    .all<{ id: string; body: string }>(
      "SELECT id, body FROM letters WHERE run = ? AND position >= ? ORDER BY position",
      no,
      from,
    )
    .map(({ id, body }) => ({ id, fact: JSON.parse(body) }));
}

export function list(db: Database, query: RunQuery): RunRow[] {
  const where = ["1"];
  const params: Param[] = [];
  const narrow = (test: string, param: Param | undefined): void => {
    if (param === undefined || param === null) return;
    where.push(test);
    params.push(param);
  };
  for (const field of ["scope", "agent", "job", "key", "parent", "status"] as const)
    narrow(`${field} = ?`, query[field]);
  narrow("no > ?", query.after);
  narrow("no < ?", query.before);
  if (query.parent === null) where.push("parent IS NULL");
  // Spelled out, since SQLite uses a partial index only if it can see that the condition holds.
  if (query.ended !== undefined) where.push(query.ended ? "ended = 1" : "ended = 0");
  if (goesByScope(query)) where.push("scope <> ''");
  if (query.unread) where.push("ended = 0 AND posted > taken");
  if (query.undecided) where.push("status = 'waiting_for_review' AND decidedEpoch <> epoch");
  if (query.unclaimed) where.push("epoch = 0");
  if (query.waking) where.push("wakeAt IS NOT NULL");
  if (query.unindexed) where.push("opening IS NULL");
  if (query.search) {
    const { id, terms } = query.search;
    const hasTerms = terms.map(() => "(instr(opening, ?) OR instr(answer, ?))").join(" AND ");
    where.push(`(${hasTerms} OR words.no IN (SELECT no FROM runs WHERE id = ?))`);
    params.push(...terms.flatMap((term) => [term, term]), id);
  }
  const { tables, number } = sourceFor(query);
  const order = `${query.waking ? "wakeAt" : number}${query.newestFirst ? " DESC" : ""}`;
  const sql = `SELECT runs.* FROM ${tables} WHERE ${where.join(" AND ")} ORDER BY ${order} LIMIT ?`;
  return db.all<Stored>(sql, ...params, query.limit).map(rowOf);
}

/** Whether a named scope is the query's narrowest filter. SQLite keeps no statistics here, and might prefer it to a better one. */
function goesByScope({
  scope,
  job,
  key,
  parent,
  ended,
  unread,
  undecided,
  unclaimed,
  waking,
  unindexed,
}: RunQuery): boolean {
  const hasOwnIndex = (job ?? key ?? parent ?? undefined) !== undefined || ended === false;
  return Boolean(scope) && !(hasOwnIndex || unread || undecided || unclaimed || waking || unindexed);
}

/**
 * A cross join fixes which table is scanned: the words, unless an index narrows the runs. Ordering by that table's own
 * `number` lets the scan stop at the limit.
 */
function sourceFor(query: RunQuery): { tables: string; number: string } {
  if (!query.search && !query.unindexed) return { tables: `runs${indexFor(query)}`, number: "no" };
  const isNarrow = query.job !== undefined || query.key !== undefined || query.ended === false || goesByScope(query);
  return isNarrow
    ? { tables: "runs CROSS JOIN words USING (no)", number: "runs.no" }
    : { tables: "words CROSS JOIN runs USING (no)", number: "words.no" };
}

export function index(db: Database, runs: readonly RunWords[]): void {
  for (const { no, opening, answer } of runs)
    db.run("UPDATE words SET opening = ?, answer = iif(answer = '', ?, answer) WHERE no = ?", opening, answer, no);
}

/** Left to itself, SQLite would go by the agent's runs, of which any number may be parked. */
function indexFor({ key, undecided, unclaimed, waking }: RunQuery): string {
  if (key !== undefined) return "";
  if (undecided) return " INDEXED BY undecided_runs";
  if (unclaimed) return " INDEXED BY unclaimed_runs";
  return waking ? " INDEXED BY runs_by_deadline" : "";
}

export function remove(file: OpenFile, nos: readonly number[]): boolean {
  const { db } = file;
  const rows = nos.flatMap((no) => find(db, no) ?? []);
  if (rows.some((row) => isOwned(file, row))) return false;
  db.exec("PRAGMA secure_delete = ON");
  for (const { no } of rows) {
    db.run(
      `DELETE FROM named_values WHERE rowid IN (SELECT value FROM kept AS mine WHERE run = ?
         AND NOT EXISTS (SELECT 1 FROM kept WHERE value = mine.value AND run <> mine.run))`,
      no,
    );
    db.run("DELETE FROM kept WHERE run = ?", no);
    db.run("DELETE FROM letters WHERE run = ?", no);
    db.run("DELETE FROM facts WHERE place >= ? << 24 AND place < (? + 1) << 24", no, no);
    db.run("DELETE FROM words WHERE no = ?", no);
    db.run("DELETE FROM runs WHERE no = ?", no);
  }
  db.exec("PRAGMA secure_delete = FAST");
  return true;
}
