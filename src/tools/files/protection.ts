import { globMatcher } from "./glob.ts";

const PROTECTED = [
  "{.env,.env.*,.env-*,.env_*,.env~,*.env,.envrc,.dev.vars}",
  "*.{pem,key,p8,p12,pfx,jks,keystore,ppk,kdbx}",
  "id_{rsa,dsa,ecdsa,ed25519}*",
  "{.ssh,.gnupg,.aws,.azure,.kube,.docker}",
  "{.netrc,_netrc,.npmrc,.pypirc,.pgpass,.htpasswd,.git-credentials,credentials.json}",
  // Git runs what is written into its folder. Treadle's holds the runs, and its other files are unfinished writes.
  "{.git,.treadle,.treadle-*}",
];

/** The first line of a key, also inside a JSON string. Text that only mentions that line does not match. */
const PRIVATE_KEY = /-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[nr]){1,80}[\w+/:-]{8}/;

export interface ProtectionOptions {
  /** Globs of more files and folders to refuse. */
  deny?: readonly string[];
  /** Globs of files to allow although they look like keys or `.env` files. `deny` wins. */
  allow?: readonly string[];
}

/** Takes a path from the root, with `/` between its names. */
export interface Protection {
  refusesPath(path: string): boolean;
  refusesText(path: string, text: string): boolean;
}

export function protectionOf({ deny = [], allow = [] }: ProtectionOptions): Protection {
  const [builtIn, denied, allowed] = [withContents(PROTECTED), withContents(deny), withContents(allow)];
  return {
    refusesPath: (path) => denied(path) || (builtIn(path) && !allowed(path)),
    refusesText: (path, text) => PRIVATE_KEY.test(text) && !allowed(path),
  };
}

/** What holds for a folder holds for all that is in it. */
function withContents(globs: readonly string[]): (path: string) => boolean {
  const matches = globMatcher(globs);
  return (path) => path.split("/").some((_, depth, names) => matches(names.slice(0, depth + 1).join("/")));
}
