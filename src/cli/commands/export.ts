import { writeFile } from "node:fs/promises";
import type { Command } from "commander";
import { codeOf, messageOf, TreadleError } from "../../core/errors.ts";
import { type StoreFlags, withExistingStoreFlags } from "../flags.ts";
import { print, screen } from "../output/screen.ts";
import { withExistingStore } from "../store.ts";

export function registerExport(program: Command): void {
  const command = program
    .command("export")
    .description("write an ended run as JSON, which playback() in treadle/testing makes a test of")
    .argument("<run>", "its id, from treadle runs")
    .option("--out <file>", "a new file (default: standard output)");
  withExistingStoreFlags(command).action((id: string, flags: StoreFlags & { out?: string }) =>
    withExistingStore(flags, async (app) => {
      const exported = await app.exportRun(id, { scope: flags.scope });
      const text = JSON.stringify(exported, null, 2);
      if (flags.out === undefined) print(text);
      else
        await writeFile(flags.out, `${text}\n`, { flag: "wx" }).catch((error) => {
          const why =
            codeOf(error) === "EEXIST" ? "It exists. Delete it first, or give another name." : messageOf(error);
          throw new TreadleError("output_failed", `${flags.out} cannot be written. ${why}`);
        });
      screen.line(exported.warning, "yellow");
    }),
  );
}
