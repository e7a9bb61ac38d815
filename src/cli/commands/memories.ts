import { type Command, Option } from "commander";
import { counted } from "../../core/text.ts";
import { oneLine } from "../../platform/terminal.ts";
import { EXIT } from "../exit.ts";
import type { StoreFlags } from "../flags.ts";
import { withExistingStoreFlags } from "../flags.ts";
import { print, printJson, screen } from "../output/screen.ts";
import { withExistingStore } from "../store.ts";

type Flags = StoreFlags & { forget?: string; forgetAll?: boolean; json?: boolean };

export function registerMemories(program: Command): void {
  const command = program
    .command("memories")
    .description("list or delete the facts that are remembered under a memory key")
    .argument("<key>", "the memory key")
    .option("--forget <id>", "delete this fact")
    .addOption(new Option("--forget-all", "delete all that is stored under the key").conflicts("forget"))
    .option("--json", "print JSON Lines");
  withExistingStoreFlags(command).action((key: string, flags: Flags) =>
    withExistingStore(flags, async (app) => {
      const { scope, forget: id, forgetAll, json } = flags;
      if (id !== undefined || forgetAll) {
        const count = await app.forget(key, { scope, id });
        if (count === 0 && !forgetAll) process.exitCode = EXIT.incomplete;
        return print(`Deleted ${counted(count, "fact")}.`);
      }
      const facts = await app.memories(key, { scope });
      if (facts.length === 0 && !json) screen.line("Nothing is remembered under this key.");
      for (const fact of facts) json ? printJson(fact) : print(`${fact.id}  ${oneLine(fact.text)}`);
    }),
  );
}
