/** Format 1. Bodies are text, since `jsonb` cannot hold NUL or half a surrogate pair. */
export const TABLES = `
CREATE TABLE treadle.store (id uuid NOT NULL DEFAULT gen_random_uuid(), format int NOT NULL);
INSERT INTO treadle.store (format) VALUES (0);

-- A name may be longer than an index entry, so the indexes hold digests.
CREATE FUNCTION treadle.digest(name text) RETURNS uuid LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN RETURN left(encode(sha256(convert_to(name, 'UTF8')), 'hex'), 32)::uuid; END $$;

CREATE TABLE treadle.runs (
  no bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  scope text NOT NULL, id text NOT NULL, agent text NOT NULL, job text, key text, parent bigint,
  status text NOT NULL DEFAULT 'queued', ended boolean NOT NULL DEFAULT false, owner text, epoch int NOT NULL DEFAULT 0,
  length int NOT NULL, posted int NOT NULL DEFAULT 0, taken int NOT NULL DEFAULT 0,
  wake_at float8, created_at bigint NOT NULL, updated_at bigint NOT NULL, summary text
) WITH (fillfactor = 80, autovacuum_vacuum_scale_factor = 0.02);
CREATE UNIQUE INDEX runs_by_id ON treadle.runs (treadle.digest(id), treadle.digest(scope));
CREATE INDEX runs_by_job ON treadle.runs (treadle.digest(job), no) WHERE job IS NOT NULL;
CREATE INDEX runs_by_key ON treadle.runs (treadle.digest(key), treadle.digest(scope), no) WHERE key IS NOT NULL;
CREATE INDEX runs_by_parent ON treadle.runs (parent, no) WHERE parent IS NOT NULL;
CREATE INDEX runs_by_deadline ON treadle.runs (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX unended_runs ON treadle.runs (no) WHERE NOT ended;
CREATE INDEX unended_runs_by_key ON treadle.runs (treadle.digest(key), treadle.digest(scope), no)
  WHERE NOT ended AND key IS NOT NULL;
CREATE INDEX unended_runs_by_status ON treadle.runs (status, no) WHERE NOT ended;
CREATE INDEX unread_runs ON treadle.runs (no) WHERE NOT ended AND posted > taken;

CREATE TABLE treadle.facts (run bigint, place int, body text NOT NULL, PRIMARY KEY (run, place));
CREATE TABLE treadle.letters (run bigint, place int, id text NOT NULL, body text NOT NULL, PRIMARY KEY (run, place));
CREATE TABLE treadle.named_values (digest uuid PRIMARY KEY, name text NOT NULL, body text NOT NULL);
CREATE TABLE treadle.kept (run bigint, value uuid, PRIMARY KEY (run, value));
CREATE INDEX kept_by_value ON treadle.kept (value);

-- Each process's last group of writes with its answers, in case the connection broke before it heard them.
CREATE TABLE treadle.owners (name text PRIMARY KEY, seen timestamptz NOT NULL, batch bigint NOT NULL, answers text);
`;
