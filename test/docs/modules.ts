// Makes a module of each TypeScript sample. A name that a sample uses and does not declare is imported from the nearest
// earlier sample of its page, else from names/PAGE.ts, else from names/common.ts, else from the package.
import { existsSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import ts from "typescript";
import { ROOT } from "../support/processes.ts";
import { read, type Sample, samplesIn } from "./pages.ts";

export const ENTRIES = ["src/index.ts", "src/server/index.ts", "src/testing/index.ts"];
const COMMON = "test/docs/names/common.ts";

/** A sample that names an address, an MCP server or a hosted provider is only compiled. */
const NEEDS_A_SERVICE = /:\/\/|\bmcp(Servers)?\(|"(openai|anthropic|google):|@ai-sdk\//;

export interface SampleModule extends Sample {
  path: string;
  runs: boolean;
}

interface Name {
  name: string;
  path: string;
  isType: boolean;
  /** False if it is only declared, or comes from a sample that cannot run. */
  runs: boolean;
  isExported: boolean;
}

export function writeModules(folder: string): SampleModule[] {
  writeFileSync(`${folder}/agent.ts`, `export { reviewer as default } from "${ROOT}${COMMON}";`);
  const shared = [...ENTRIES, COMMON].flatMap(exportsOf);
  const scopes = new Map<string, Map<string, Name>>();
  return samplesIn("ts", "typescript").map((sample) => {
    const { page, line, code } = sample;
    const stem = basename(page, ".md");
    const prelude = `test/docs/names/${stem}.ts`;
    const scope =
      scopes.get(page) ??
      new Map([...shared, ...(existsSync(ROOT + prelude) ? exportsOf(prelude) : [])].map((each) => [each.name, each]));
    scopes.set(page, scope);

    const path = `${folder}/${stem}-${line}.ts`;
    const file = parse(path, code);
    const own = namesIn(file);
    const borrowed = [...usedIn(file)].flatMap((name) =>
      own.some((each) => each.name === name) ? [] : (scope.get(name) ?? []),
    );
    const runs = !NEEDS_A_SERVICE.test(code) && borrowed.every((each) => each.runs);
    const clause = ({ name, isType }: Name) => `${isType ? "type " : ""}{ ${name} }`;
    // Imports are hoisted, so they go last and the sample keeps its line numbers.
    const added = [
      ...borrowed.map((each) => `import ${clause(each)} from "${each.path}";`),
      ...own.filter((each) => !each.isExported).map((each) => `export ${clause(each)};`),
    ];
    writeFileSync(path, code + added.join("\n"));
    for (const each of own) {
      // What a sample imports from the package does not make later samples depend on it.
      if (!shared.some(({ name, path }) => name === each.name && path !== ROOT + COMMON))
        scope.set(each.name, { ...each, runs });
    }
    return { ...sample, path, runs };
  });
}

const parse = (path: string, code: string) => ts.createSourceFile(path, code, ts.ScriptTarget.Latest, true);

const exportsOf = (path: string) => namesIn(parse(ROOT + path, read(path))).filter((each) => each.isExported);

/** The names that a file declares, imports or exports at its top level. */
function namesIn(file: ts.SourceFile): Name[] {
  const names: Name[] = [];
  function visit(node: ts.Node): void {
    const { name } = node as { name?: ts.Node };
    if (ts.isModuleDeclaration(node) || ts.isExpressionStatement(node) || ts.isExportAssignment(node)) return;
    if (ts.isIterationStatement(node, false) || ts.isIfStatement(node) || ts.isTryStatement(node)) return;
    if (name && ts.isIdentifier(name)) {
      const flags = ts.getCombinedModifierFlags(node as ts.Declaration);
      names.push({
        name: name.text,
        path: file.fileName,
        isType:
          ts.isTypeOnlyImportOrExportDeclaration(node) ||
          ts.isInterfaceDeclaration(node) ||
          ts.isTypeAliasDeclaration(node),
        runs: !(flags & ts.ModifierFlags.Ambient),
        isExported: ts.isExportSpecifier(node) || (flags & ts.ModifierFlags.ExportDefault) === ts.ModifierFlags.Export,
      });
      if (!ts.isImportClause(node)) return;
    }
    if (ts.isVariableDeclaration(node) || ts.isBindingElement(node)) visit(node.name);
    else if (!ts.isFunctionDeclaration(node)) ts.forEachChild(node, visit);
  }
  ts.forEachChild(file, visit);
  return names;
}

function usedIn(file: ts.SourceFile): Set<string> {
  const used = new Set<string>();
  function visit(node: ts.Node): void {
    const isLabel =
      (node.parent as { name?: ts.Node })?.name === node && !ts.isShorthandPropertyAssignment(node.parent);
    if (ts.isIdentifier(node) && !isLabel) used.add(node.text);
    ts.forEachChild(node, visit);
  }
  visit(file);
  return used;
}
