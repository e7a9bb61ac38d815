// Importing the adapter (and zod, where the peer needs it) in a fresh process (files in the page cache).
import { adapter, finish, options, peakRssMB, stopwatch } from "../lib/job.js";

const clock = stopwatch();
if (options.zod) await import("zod");
await adapter();
finish({ ...clock(), rssMB: peakRssMB() });
