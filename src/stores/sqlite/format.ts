import { chmodSync, closeSync, mkdirSync, openSync, readSync, realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { codeOf, TreadleError } from "../../core/errors.ts";
import { type Database, openDatabase } from "./driver.ts";

/** "Trdl", in the file's header. */
const APPLICATION_ID = 0x5472646c;

/** Each entry takes a file from the format version of its index to the next. */
const MIGRATIONS = [
  `CREATE TABLE runs (
     no INTEGER PRIMARY KEY AUTOINCREMENT,
     scope TEXT NOT NULL, id TEXT NOT NULL, agent TEXT NOT NULL, job TEXT, key TEXT, parent INTEGER,
     status TEXT NOT NULL, ended INTEGER NOT NULL DEFAULT 0, owner TEXT, epoch INTEGER NOT NULL DEFAULT 0,
     length INTEGER NOT NULL, posted INTEGER NOT NULL DEFAULT 0, taken INTEGER NOT NULL DEFAULT 0,
     wakeAt INTEGER, createdAt INTEGER NOT NULL, updatedAt INTEGER NOT NULL, summary TEXT
   );
   CREATE UNIQUE INDEX runs_by_id ON runs (id, scope);
   CREATE INDEX runs_by_job ON runs (job) WHERE job IS NOT NULL;
   CREATE INDEX runs_by_key ON runs (key, scope) WHERE key IS NOT NULL;
   CREATE INDEX runs_by_parent ON runs (parent) WHERE parent IS NOT NULL;
   CREATE INDEX runs_by_deadline ON runs (wakeAt) WHERE wakeAt IS NOT NULL;
   CREATE INDEX unended_runs ON runs (no) WHERE ended = 0;
   CREATE INDEX unended_runs_by_status ON runs (agent, status) WHERE ended = 0;
   CREATE INDEX unread_runs ON runs (agent) WHERE ended = 0 AND posted > taken;
   CREATE INDEX unended_runs_by_key ON runs (key, scope) WHERE ended = 0 AND key IS NOT NULL;
   -- A fact's place is its run's number shifted left by 24 bits, plus its position: a log lies together, with no index.
   CREATE TABLE facts (place INTEGER PRIMARY KEY, body TEXT NOT NULL);
   CREATE TABLE letters (
     run INTEGER NOT NULL, position INTEGER NOT NULL, id TEXT NOT NULL, body TEXT NOT NULL, UNIQUE (run, id)
   );
   CREATE TABLE named_values (no INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, body TEXT NOT NULL);
   CREATE TABLE kept (run INTEGER NOT NULL, value INTEGER NOT NULL, PRIMARY KEY (run, value)) WITHOUT ROWID;
   CREATE INDEX kept_by_value ON kept (value);`,
  `ALTER TABLE runs ADD COLUMN decidedEpoch INTEGER NOT NULL DEFAULT -1;
   CREATE INDEX undecided_runs ON runs (no) WHERE status = 'waiting_for_review' AND decidedEpoch <> epoch;
   CREATE INDEX unclaimed_runs ON runs (agent) WHERE epoch = 0;
   CREATE INDEX runs_by_scope ON runs (scope) WHERE scope <> '';
   CREATE INDEX letters_in_order ON letters (run, position);
   -- A search scans this. FTS5 is missing from some versions of node:sqlite, and would cost each run far more.
   CREATE TABLE words (no INTEGER PRIMARY KEY, opening TEXT, answer TEXT NOT NULL DEFAULT '');
   CREATE INDEX unindexed_runs ON words (no) WHERE opening IS NULL;
   INSERT INTO words (no) SELECT no FROM runs WHERE parent IS NULL;`,
];

export const FORMAT_VERSION = MIGRATIONS.length;
export const MAX_FACTS = 2 ** 24;

/** Closing any descriptor of a file drops the process's locks on it, so a file is only read directly before its first use. */
const CHECKED_FILES = Symbol.for("treadle.sniffedFiles");
const shared = globalThis as { [CHECKED_FILES]?: Set<string> };

/** Opens a store file, creating or migrating it. One that is not ours, or is of a newer format, is refused untouched. */
export function openStoreFile(path: string): { db: Database; realPath: string } {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  try {
    closeSync(openSync(path, "wx", 0o600));
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
  }
  const realPath = realpathSync(path);
  const stats = statSync(realPath);
  if (!stats.isFile()) throw notOurs(path, "it is not a file");
  if (stats.size === 0 && stats.mode & 0o077) chmodSync(realPath, 0o600);
  shared[CHECKED_FILES] ??= new Set();
  if (!shared[CHECKED_FILES].has(realPath)) checkHeader(realPath);
  shared[CHECKED_FILES].add(realPath);

  const db = openDatabase(realPath);
  try {
    db.exec("PRAGMA busy_timeout = 100");
    if (versionOf(db, path) < FORMAT_VERSION) migrate(db, path);
    db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 0");
    // What is deleted is overwritten, where that costs no extra write.
    db.exec("PRAGMA secure_delete = FAST; PRAGMA journal_size_limit = 8388608");
    return { db, realPath };
  } catch (error) {
    db.close();
    throw /not a database/.test(String(error)) ? notOurs(path, "it is not a SQLite database") : error;
  }
}

/** Reads the header directly, since SQLite would recover or checkpoint another program's file on opening it. */
function checkHeader(path: string): void {
  const header = Buffer.alloc(100);
  const file = openSync(path, "r");
  try {
    if (readSync(file, header, 0, header.length, 0) === 0) return;
  } finally {
    closeSync(file);
  }
  if (header.toString("latin1", 0, 16) !== "SQLite format 3\0") throw notOurs(path, "it is not a SQLite database");
  check(path, header.readUInt32BE(68), header.readUInt32BE(60));
}

function versionOf(db: Database, path: string): number {
  const [found] = db.all<{ id: number; version: number; tables: number }>(
    `SELECT application_id AS id, user_version AS version, (SELECT count(*) FROM sqlite_master) AS tables
     FROM pragma_application_id, pragma_user_version`,
  );
  if (!found || (found.id === 0 && found.tables === 0)) return 0;
  check(path, found.id, found.version);
  return found.version;
}

function migrate(db: Database, path: string): void {
  // Results of about a kilobyte leave a quarter of a smaller page empty. This only counts for a new file.
  db.exec("PRAGMA page_size = 8192; BEGIN IMMEDIATE");
  try {
    for (const step of MIGRATIONS.slice(versionOf(db, path))) db.exec(step);
    db.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${FORMAT_VERSION}; COMMIT`);
  } catch (error) {
    rollBack(db);
    throw error;
  }
}

export function rollBack(db: Database): void {
  try {
    db.exec("ROLLBACK");
  } catch {
    // SQLite has already rolled back after some errors, a full disk among them.
  }
}

function check(path: string, id: number, version: number): void {
  if (id !== APPLICATION_ID) throw notOurs(path, "it is another program's database");
  if (version <= FORMAT_VERSION) return;
  throw new TreadleError(
    "store_too_new",
    `${path} has store format ${version}, and this Treadle reads up to ${FORMAT_VERSION}. Upgrade Treadle to open it. The file was not changed.`,
  );
}

function notOurs(path: string, why: string): TreadleError {
  return new TreadleError(
    "not_a_store",
    `${path} is not a Treadle store: ${why}. It was not changed. Choose another path.`,
  );
}
