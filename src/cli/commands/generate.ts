import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import type { Command } from "commander";
import { TreadleError } from "../../core/errors.ts";
import { counted } from "../../core/text.ts";
import { generatedPath, generateFor, HEADER } from "../../tools/functions/generate.ts";
import { EXIT } from "../exit.ts";
import { print } from "../output/screen.ts";

const MODULE = /(?<!\.d|\.treadle)\.[cm]?[jt]sx?$/;
const NOT_SOURCE = /^(?:\.|(?:node_modules|dist|build|out|coverage)$)/;

export function registerGenerate(program: Command): void {
  program
    .command("generate")
    .description("write what functionTool and methodTools need in an app that is bundled or compiled")
    .argument("[paths...]", "modules, or folders of them", ["."])
    .option("--check", "write nothing, and exit with 1 if something is out of date")
    .action((paths: string[], { check = false }: { check?: boolean }) => {
      const modules = [...new Set(paths.flatMap((path) => modulesAt(resolve(path))))].filter(makesTools);
      if (modules.length === 0)
        throw new TreadleError("bad_input", `No module in ${paths.join(", ")} calls functionTool or methodTools.`);
      const ready = modules.map((path) => update(path, check));
      if (check && ready.includes(false)) process.exitCode = EXIT.incomplete;
    });
}

function modulesAt(path: string): string[] {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new TreadleError("bad_input", `There is no file or folder ${path}.`);
  if (!stats.isDirectory()) return MODULE.test(path) ? [path] : [];
  return readdirSync(path, { withFileTypes: true })
    .filter((entry) => entry.isFile() || (entry.isDirectory() && !NOT_SOURCE.test(entry.name)))
    .flatMap(({ name }) => modulesAt(join(path, name)))
    .sort();
}

/** A module that has stopped making tools counts too, so that its generated module is brought up to date. */
function makesTools(path: string): boolean {
  const text = readFileSync(path, "utf8");
  return (
    (/\b(?:functionTool|methodTools)\b/.test(text) && /["']treadle["']/.test(text)) || existsSync(generatedPath(path))
  );
}

/** Says whether the module was ready to be bundled as it stood. */
function update(path: string, check: boolean): boolean {
  const target = generatedPath(path);
  const [module, generated] = [path, target].map((each) => relative(".", each));
  const before = existsSync(target) ? readFileSync(target, "utf8") : undefined;
  if (before !== undefined && !before.includes(HEADER))
    throw new TreadleError("bad_input", `${generated} was not written by treadle generate. Rename it.`);
  const { text, tools, missingImport } = generateFor(path);
  if (tools === 0 && before === undefined) return true;

  // The first line holds a digest of the rest, so that a formatter does not make the module stale.
  const isCurrent = before?.includes(text.slice(0, text.indexOf("\n"))) ?? false;
  if (isCurrent) print(`${generated} is up to date.`);
  else if (check) print(`${generated} is ${before === undefined ? "missing" : "out of date"}. Run: treadle generate`);
  else {
    writeFileSync(target, text);
    print(`Wrote ${generated}, with ${counted(tools, "tool")}.`);
  }
  if (missingImport) print(`Add this line to ${module}: ${missingImport}`);
  return isCurrent && !missingImport;
}
