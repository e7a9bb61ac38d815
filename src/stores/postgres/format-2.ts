import { GRACE_MS } from "./lease.ts";

/**
 * Owners keep their runs through a short loss of their connection, any commit can be refused for unread mail, listings get
 * indexes, and runs get words to be searched by.
 */
export const FORMAT_2 = `
CREATE OR REPLACE FUNCTION treadle.is_alive(who text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  IF who IS NULL THEN RETURN false; END IF;
  IF NOT pg_try_advisory_xact_lock_shared(treadle.lock_of(who)) THEN RETURN true; END IF;
  RETURN EXISTS (SELECT FROM treadle.owners WHERE name = who
    AND now() < greatest(seen, pg_postmaster_start_time()) + interval '${GRACE_MS} ms');
END $$;

CREATE TABLE treadle.words (
  no bigint PRIMARY KEY REFERENCES treadle.runs ON DELETE CASCADE, opening text, answer text NOT NULL DEFAULT ''
) WITH (fillfactor = 80);
CREATE INDEX unindexed_runs ON treadle.words (no) WHERE opening IS NULL;
INSERT INTO treadle.words (no) SELECT no FROM treadle.runs WHERE parent IS NULL;

ALTER FUNCTION treadle.admit RENAME TO admit_run;
CREATE FUNCTION treadle.admit(op jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  admitted jsonb := treadle.admit_run(op);
BEGIN
  IF jsonb_typeof(admitted) = 'number' AND op->>'parent' IS NULL THEN
    INSERT INTO treadle.words (no, opening) VALUES (admitted::bigint, op->>'words');
  END IF;
  RETURN admitted;
END $$;

CREATE OR REPLACE FUNCTION treadle.commit_run(op jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  r treadle.runs;
  put jsonb := op->'release';
  pair jsonb;
BEGIN
  SELECT * INTO r FROM treadle.runs WHERE no = (op->>'no')::bigint;
  IF NOT FOUND OR r.owner IS NULL OR r.epoch <> (op->>'epoch')::int THEN RETURN 'stale'; END IF;
  IF (put->>'status' = 'waiting_for_review' OR (op->>'unlessMail')::boolean) AND r.posted > (op->>'taken')::int THEN
    RETURN 'has_mail';
  END IF;
  PERFORM treadle.append(r.no, r.length, op->'facts');
  IF put IS NOT NULL THEN
    r.owner := NULL;
    r.status := put->>'status';
    r.ended := put->>'ended';
    r.wake_at := put->>'wakeAt';
    r.summary := put->>'summary';
    IF put ? 'answer' THEN UPDATE treadle.words SET answer = put->>'answer' WHERE no = r.no; END IF;
  END IF;
  UPDATE treadle.runs SET
    length = length + jsonb_array_length(op->'facts'), taken = (op->>'taken')::int, updated_at = (op->>'at')::bigint,
    owner = r.owner, status = r.status, ended = r.ended, wake_at = r.wake_at, summary = r.summary
  WHERE no = r.no;
  FOR pair IN SELECT jsonb_array_elements(op->'keep') LOOP
    INSERT INTO treadle.named_values VALUES (treadle.digest(pair->>0), pair->>0, pair->>1) ON CONFLICT DO NOTHING;
    INSERT INTO treadle.kept VALUES (r.no, treadle.digest(pair->>0)) ON CONFLICT DO NOTHING;
  END LOOP;
  RETURN 'done';
END $$;

ALTER TABLE treadle.runs ADD COLUMN decided_epoch int NOT NULL DEFAULT -1;
CREATE INDEX undecided_runs ON treadle.runs (no) WHERE status = 'waiting_for_review' AND decided_epoch <> epoch;
CREATE INDEX unclaimed_runs ON treadle.runs (no) WHERE epoch = 0;
CREATE INDEX runs_by_scope ON treadle.runs (treadle.digest(scope), no) WHERE scope <> '';
CREATE INDEX values_by_group ON treadle.named_values (split_part(name, '/', 1)) WHERE name LIKE 'group:%';
CREATE INDEX letters_by_id ON treadle.letters (run, id);
`;
