import { execFileSync } from "node:child_process";

/** Tests that start real processes run the built package. */
export default function build(): void {
  execFileSync(process.execPath, ["scripts/build.mjs", "--keep-types"], { stdio: "inherit" });
}
