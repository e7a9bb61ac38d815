import type TS from "typescript";
import { faultAt, functionIn, lineOf, type Source, symbolAt } from "./compiler.ts";
import { describeFunction, describeMethods } from "./describe.ts";
import type { FunctionDocs } from "./docs.ts";

export type Maker = "functionTool" | "methodTools";

/** A call of `functionTool` or `methodTools` in a module. */
export interface Use {
  maker: Maker;
  argument: TS.Expression;
  line: number;
  /** The name that its function or class will have when the program runs, where that is certain. */
  name: string | undefined;
  docs(): FunctionDocs[];
}

export function usesIn(source: Source): Use[] {
  const { ts } = source;
  const uses: Use[] = [];
  const visit = (node: TS.Node): void => {
    const maker = ts.isCallExpression(node) && makerOf(source, node.expression);
    if (maker) uses.push(useOf(source, maker, node));
    ts.forEachChild(node, visit);
  };
  visit(source.file);
  return uses;
}

function makerOf({ ts, checker }: Source, callee: TS.Expression): Maker | undefined {
  const isMember = ts.isPropertyAccessExpression(callee);
  const root = isMember ? callee.expression : callee;
  const imported = ts.isIdentifier(root) ? checker.getSymbolAtLocation(root)?.declarations?.[0] : undefined;
  const from = ts.findAncestor(imported, ts.isImportDeclaration)?.moduleSpecifier;
  if (!imported || !from || !ts.isStringLiteral(from) || from.text !== "treadle") return undefined;
  const name = (isMember ? callee.name : ((imported as TS.ImportSpecifier).propertyName ?? root)).getText();
  return name === "functionTool" || name === "methodTools" ? name : undefined;
}

function useOf(source: Source, maker: Maker, call: TS.CallExpression): Use {
  const [argument] = call.arguments;
  if (!argument) throw faultAt(call, `${maker}() needs an argument.`);
  const isMethods = maker === "methodTools";
  const declaration = isMethods
    ? classOf(source, argument)?.valueDeclaration
    : functionIn(source, symbolAt(source, argument)?.valueDeclaration);
  return {
    maker,
    argument,
    line: lineOf(call),
    name: source.ts.getNameOfDeclaration(declaration)?.getText(),
    docs: () => (isMethods ? describeMethods(source, argument) : [describeFunction(source, argument)]),
  };
}

/** The class that a value is, or is an instance of. */
export function classOf({ ts, checker }: Source, value: TS.Expression): TS.Symbol | undefined {
  const symbol = checker.getTypeAtLocation(value).getSymbol();
  return symbol && symbol.flags & ts.SymbolFlags.Class ? symbol : undefined;
}

export function isInstance(source: Source, value: TS.Expression): boolean {
  return classOf(source, value) !== undefined && !source.checker.getTypeAtLocation(value).getProperty("prototype");
}
