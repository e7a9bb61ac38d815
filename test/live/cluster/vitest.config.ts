import { defineConfig } from "vitest/config";
import root from "../../../vitest.config.ts";

/** ../cluster.test.ts runs this, once the package is built. */
export default defineConfig({
  resolve: root.resolve,
  test: {
    include: ["test/live/cluster/*.suite.ts"],
    reporters: "verbose",
    fileParallelism: false,
    testTimeout: 300_000,
    hookTimeout: 300_000,
  },
});
