import { execFileSync } from "node:child_process";
import { chmodSync, chownSync, existsSync, mkdirSync, readdirSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { messageOf, TreadleError } from "../../core/errors.ts";
import { findProgram, Server } from "./programs.ts";

const DEBIAN = "/usr/lib/postgresql";
/** PostgreSQL will not run as root. */
const NOBODY = { uid: 65534, gid: 65534 };

/** Only the user `treadle`, who is no superuser, gets in without a password. */
const ACCESS = "host all treadle 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n";

export function findPostgres(): string {
  const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => Number(b) - Number(a)) : [];
  const folders = versions.map((version) => join(DEBIAN, version, "bin"));
  return dirname(
    realpathSync(findProgram("initdb", folders, "Install PostgreSQL, such as with: apt install postgresql")),
  );
}

/** A PostgreSQL server on loopback with its files in `folder`, where they are created if need be. */
export function localPostgres(folder: string, port: number): { server: Server; url: string } {
  const bin = findPostgres();
  const data = join(folder, "postgres");
  const user = process.getuid?.() === 0 ? NOBODY : undefined;
  const options = { ...user, cwd: "/" };
  if (!existsSync(join(data, "PG_VERSION"))) {
    mkdirSync(data, { recursive: true, mode: 0o700 });
    if (user) {
      chmodSync(folder, 0o711);
      chownSync(data, user.uid, user.gid);
    }
    const run = (program: string, args: string[], input?: string): void =>
      void execFileSync(join(bin, program), args, { ...options, input, stdio: "pipe" });
    try {
      run("initdb", ["-D", data, "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync"]);
      const setUp = "CREATE ROLE treadle LOGIN CREATEDB\nCREATE DATABASE treadle OWNER treadle\n";
      run("postgres", ["--single", "-D", data, "postgres"], setUp);
    } catch (error) {
      throw new TreadleError("cluster_failed", `PostgreSQL could not be set up in ${data}: ${messageOf(error)}`);
    }
    writeFileSync(join(data, "pg_hba.conf"), ACCESS);
  }
  const server = new Server({
    program: join(bin, "postgres"),
    args: ["-D", data, "-h", "127.0.0.1", "-p", String(port), "-k", "", "-N", "200"],
    options,
    log: join(folder, "postgres.log"),
    stopSignal: "SIGINT",
    isReady: (output) => output.includes("ready to accept connections"),
  });
  return { server, url: `postgres://treadle@127.0.0.1:${port}/treadle` };
}
