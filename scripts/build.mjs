// Builds dist/. The code is bundled, since Node takes ten times as long to import it as separate files.
// With --keep-types, declarations that are already there are left as they are.
import { execFileSync } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { isAbsolute } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "rolldown";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

if (!process.argv.includes("--keep-types") || !existsSync("dist/index.d.ts")) {
  const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
  execFileSync(process.execPath, [tsc, "-p", "tsconfig.build.json"], { stdio: "inherit" });
}

const entries = ["index", "server/index", "testing/index", "cli/main"];
rmSync("dist/chunks", { recursive: true, force: true });
await build({
  input: Object.fromEntries(entries.map((entry) => [entry, `src/${entry}.ts`])),
  platform: "node",
  external: (id) => !id.startsWith(".") && !id.startsWith("src/") && !isAbsolute(id),
  transform: { target: "node20" },
  output: {
    dir: "dist",
    format: "esm",
    chunkFileNames: "chunks/[name].js",
    minifyInternalExports: false,
    comments: { jsdoc: false },
  },
});

await import("../inspector/build.mjs");
