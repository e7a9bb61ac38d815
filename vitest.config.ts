import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const source = (path: string): string => fileURLToPath(new URL(`./src/${path}`, import.meta.url));

/** These need only Node too, but start many processes or compile much, and would take `npm test` past three minutes. */
const SLOW = [
  "test/docs/samples.test.ts",
  "test/limits/*.test.ts",
  "test/records/limits.test.ts",
  "test/models/local/{download,model}.test.ts",
  "test/models/providers/{doctor,random-runs}.test.ts",
  "test/tools/functions/*.test.ts",
  "test/cli/{files,init,redo,run,waits,what-happened}.test.ts",
  "test/{server,workflows}/cli.test.ts",
  "test/server/streams.test.ts",
  "test/runtime/replay.test.ts",
  "test/jobs/batch/batch.test.ts",
  "test/jobs/bad-records.test.ts",
  "test/prompts/signatures/types.test.ts",
  "test/evaluation/{reviewed,rewrite,tune}.test.ts",
];

export default defineConfig({
  resolve: {
    alias: [
      { find: /^treadle$/, replacement: source("index.ts") },
      { find: /^treadle\/server$/, replacement: source("server/index.ts") },
      { find: /^treadle\/testing$/, replacement: source("testing/index.ts") },
    ],
  },
  test: {
    globalSetup: "test/support/build.ts",
    // Many tests wait for processes of their own, so even two cores keep three files busy.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    projects: [
      {
        extends: true,
        test: { name: "unit", include: ["test/**/*.test.ts"], exclude: ["test/live/**", ...SLOW], testTimeout: 60_000 },
      },
      { extends: true, test: { name: "slow", include: SLOW, testTimeout: 120_000 } },
      {
        extends: true,
        // Real models want every core, so these files run one at a time.
        test: {
          name: "live",
          include: ["test/live/**/*.test.ts"],
          fileParallelism: false,
          testTimeout: 600_000,
          hookTimeout: 900_000,
        },
      },
    ],
  },
});
