// Each pass writes its output anew. One that stops early must not cost the user the fuller file that they had.
import { constants, copyFileSync, rmSync, statSync } from "node:fs";
import { screen } from "./screen.ts";

const copyOf = (path: string): string => `${path}.treadle-old`;

function sizeOf(path: string): number {
  const stats = /^\w+:\/\//.test(path) ? undefined : statSync(path, { throwIfNoEntry: false });
  return stats?.isFile() ? stats.size : 0;
}

export function backUpOutput(path: string | undefined): void {
  if (path && sizeOf(path) > sizeOf(copyOf(path))) copyFileSync(path, copyOf(path), constants.COPYFILE_FICLONE);
}

export function dropBackupIfReplaced(path: string | undefined, whole: boolean): void {
  if (!path || sizeOf(copyOf(path)) === 0) return;
  if (whole || sizeOf(path) >= sizeOf(copyOf(path))) rmSync(copyOf(path));
  else
    screen.line(
      `${path} holds only the rows up to here. Until the job is through, the earlier file is kept as ${copyOf(path)}.`,
      "yellow",
    );
}
