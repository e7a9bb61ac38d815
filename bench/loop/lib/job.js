// What every job shares.
import { writeSync } from "node:fs";

export const options = JSON.parse(process.argv[2]);
export const emit = (fields) => writeSync(1, `\n@${JSON.stringify(fields)}\n`);
export const finish = (fields) => {
  emit(fields);
  process.exit(0);
};
export const adapter = () => import(`../adapters/${options.peer}.js`);
export const peakRssMB = () => process.resourceUsage().maxRSS / 1024;

/** Returns a function giving wall and CPU (user + system, all threads) ms since now. */
export function stopwatch() {
  const cpu0 = process.cpuUsage(),
    wall0 = performance.now();
  return () => {
    const { user, system } = process.cpuUsage(cpu0);
    return { cpu: (user + system) / 1000, wall: performance.now() - wall0 };
  };
}
