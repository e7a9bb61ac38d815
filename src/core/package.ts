// Where this package lies, which differs between the source and the bundle.
import { createRequire } from "node:module";
import { join } from "node:path";

/** Loads a CommonJS package on first use, where waiting for an import will not do. */
export const requirePackage: NodeJS.Require = createRequire(import.meta.url);

/** The absolute path of one of this package's files. */
export function packagePath(path: string): string {
  return join(requirePackage.resolve("treadle/package.json"), "..", path);
}

export function packageVersion(): string {
  return requirePackage("treadle/package.json").version;
}
