import { execFileSync } from "node:child_process";

/** Tests that start real processes run the built package. */
export default function build(): void {
  execFileSync("npm", ["run", "--silent", "build"], { stdio: "inherit", shell: process.platform === "win32" });
}
