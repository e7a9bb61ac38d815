// Writes the module that stands in for the compiler. It ties docs to functions by identity, which minifying keeps.
import { dirname, relative, sep } from "node:path";
import type TS from "typescript";
import { fingerprint } from "../../core/ids.ts";
import { toJson } from "../../core/json.ts";
import { faultAt, readSource, type Source, symbolAt } from "./compiler.ts";
import { classOf, isInstance, type Use, usesIn } from "./uses.ts";

export const HEADER = "// Written by treadle generate. Do not edit.";

interface Generated {
  text: string;
  tools: number;
  /** The line that the user's module needs, if it lacks it. */
  missingImport: string | undefined;
}

/** The generated module's path, beside the module that it serves. */
export function generatedPath(path: string): string {
  return path.replace(/\.([cm]?[jt]s)x?$/, ".treadle.$1");
}

export function generateFor(path: string): Generated {
  const source = readSource(path);
  const imports = new Imports(source);
  const described = new Map<string, string>();
  let tools = 0;
  for (const use of usesIn(source)) {
    const docs = use.docs();
    const target = targetOf(source, imports, use);
    const text = JSON.stringify(docs, null, 2);
    if ((described.get(target) ?? text) !== text)
      throw faultAt(
        use.argument,
        `${use.argument.getText()} gives other tools elsewhere in this module. Use one type.`,
      );
    if (!described.has(target)) tools += docs.length;
    described.set(target, text);
  }
  const calls = Array.from(described, ([target, docs]) => `describeTools(() => ${target}, ${docs});`);
  const head = ['import { describeTools } from "treadle";', ...imports.lines()].join("\n");
  const body = calls.length > 0 ? [head, ...calls].join("\n\n") : "export {};";
  const specifier = specifierOf(source, generatedPath(path));
  const stem = (name: string): string => name.replace(/\.[cm]?[jt]s$/, "");
  const isImported = importsOf(source).some(({ from }) => stem(from) === stem(specifier));
  return {
    text: `${HEADER} ${fingerprint(toJson(body))}\n${body}\n`,
    tools,
    missingImport: isImported || tools === 0 ? undefined : `import "${specifier}";`,
  };
}

/** An expression for what the call is given or, for an instance, for its class's prototype. */
function targetOf(source: Source, imports: Imports, { maker, argument }: Use): string {
  const { ts } = source;
  const reference = (node: TS.Expression): string | undefined => {
    if (ts.isAsExpression(node) || ts.isParenthesizedExpression(node)) return reference(node.expression);
    const direct = imports.nameFor(symbolAt(source, node));
    if (direct || !ts.isPropertyAccessExpression(node)) return direct;
    const owner = reference(node.expression);
    return owner && `${owner}.${node.name.text}`;
  };
  const made = maker === "methodTools" && isInstance(source, argument) ? classOf(source, argument) : undefined;
  const className = imports.nameFor(made);
  const target = className ? `${className}.prototype` : reference(argument);
  if (target) return target;
  const advice =
    made || ts.isIdentifier(argument)
      ? `Export ${made?.name ?? argument.getText()} from the top of its module.`
      : "Set an exported constant to it, and pass that.";
  throw faultAt(argument, `A generated module cannot refer to what this ${maker}() is given. ${advice}`);
}

/** The generated module's imports. */
class Imports {
  readonly #source: Source;
  readonly #taken = new Map<TS.Symbol, { local: string; line: string }>();

  constructor(source: Source) {
    this.#source = source;
  }

  lines(): string[] {
    return Array.from(this.#taken.values(), ({ line }) => line);
  }

  /** Imports a symbol, if some module exports it. */
  nameFor(symbol: TS.Symbol | undefined): string | undefined {
    const found = symbol && !this.#taken.has(symbol) && this.#find(symbol);
    if (found) {
      const { name, from } = found;
      const word = name === "*" || name === "default" ? "imported" : name;
      const isTaken = word === "describeTools" || [...this.#taken.values()].some(({ local }) => local === word);
      const local = isTaken ? `${word}$${this.#taken.size}` : word;
      const clause = name === "*" ? `* as ${local}` : `{ ${name === local ? name : `${name} as ${local}`} }`;
      this.#taken.set(symbol, { local, line: `import ${clause} from ${JSON.stringify(from)};` });
    }
    return symbol && this.#taken.get(symbol)?.local;
  }

  /** The module's own imports come first, since they hold the names of packages and path aliases. */
  #find(symbol: TS.Symbol): { name: string; from: string } | undefined {
    const { ts, checker } = this.#source;
    const home = symbol.valueDeclaration?.getSourceFile();
    const modules = importsOf(this.#source);
    if (home && !home.isDeclarationFile)
      modules.push({ module: checker.getSymbolAtLocation(home), from: specifierOf(this.#source, home.fileName) });
    const isIt = (each: TS.Symbol): boolean =>
      (each.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(each) : each) === symbol;
    for (const { module, from } of modules) {
      const name = module === symbol ? "*" : module && checker.getExportsOfModule(module).find(isIt)?.name;
      if (name) return { name, from };
    }
    return undefined;
  }
}

function importsOf({ ts, checker, file }: Source): { module: TS.Symbol | undefined; from: string }[] {
  return file.statements.filter(ts.isImportDeclaration).map(({ moduleSpecifier }) => ({
    module: checker.getSymbolAtLocation(moduleSpecifier),
    from: (moduleSpecifier as TS.StringLiteral).text,
  }));
}

/** How the module would import a file: with the kind of extension that it already uses, or that its project allows. */
function specifierOf(source: Source, path: string): string {
  const { file, options } = source;
  const way = relative(dirname(file.fileName), path).replaceAll(sep, "/");
  const specifier = way.startsWith("../") ? way : `./${way}`;
  const sample = importsOf(source).find(({ from }) => from.startsWith(".") && !from.endsWith(".json"))?.from;
  const allowsTs =
    !options.configFilePath || options.allowImportingTsExtensions || options.rewriteRelativeImportExtensions;
  if (sample ? /\.[cm]?tsx?$/.test(sample) : allowsTs) return specifier;
  const isBare = sample !== undefined && !/\.[cm]?jsx?$/.test(sample);
  return isBare ? specifier.replace(/\.[jt]sx?$/, "") : specifier.replace(/\.([cm]?)tsx?$/, ".$1js");
}
