import ts from "typescript";

const NAMES = new Set<unknown>(["code", "error"]);
/** No user is given these: one marks a result in the model's history, and the other is a provider's own. */
const INTERNAL = new Set(["not_run", "invalid_api_key"]);
/** The unions and tables whose members are all codes. */
const LISTS = new Set(["ModelFailure", "STATUSES"]);

/** Every code that is written in these files: as a field or an argument of one of `NAMES`, or in a list. */
export function codesIn(files: readonly ts.SourceFile[]): Set<string> {
  const nodes: ts.Node[] = [];
  const collect = (node: ts.Node): void => {
    nodes.push(node);
    ts.forEachChild(node, collect);
  };
  files.forEach(collect);

  // Functions are matched by name, in lower case so that the type `Report` stands for the parameter `report`.
  const places = new Set<string>();
  for (const node of nodes) {
    if (!ts.isParameter(node) || !NAMES.has(nameOf(node))) continue;
    const { parent, type } = node;
    const owner = nameOf(parent) ?? nameOf(parent.parent);
    if (owner && type?.kind !== ts.SyntaxKind.UnknownKeyword)
      places.add(`${owner.toLowerCase()} ${parent.parameters.indexOf(node)}`);
  }

  const found = nodes.flatMap((node): string[] => {
    // As in `reportTo(faults)(code, …)`, and in a file that has a type `[code: string, …]`.
    if (ts.isCallExpression(node) && ts.isCallExpression(node.expression)) return textsOf(node.arguments[0]);
    if (ts.isArrayLiteralExpression(node) && node.getSourceFile().text.includes("[code: string"))
      return textsOf(node.elements[0]);
    if (ts.isCallExpression(node) || ts.isNewExpression(node)) {
      const callee = ts.isIdentifier(node.expression) ? node.expression.text : nameOf(node.expression);
      return (
        node.arguments?.flatMap((given, at) => (places.has(`${callee?.toLowerCase()} ${at}`) ? textsOf(given) : [])) ??
        []
      );
    }
    const name = nameOf(node) ?? "";
    if (ts.isTypeAliasDeclaration(node)) return LISTS.has(name) ? textsOf(node.type) : [];
    if (!ts.isPropertyAssignment(node) && !ts.isVariableDeclaration(node)) return [];
    if (NAMES.has(name)) return textsOf(node.initializer);
    const table = ts.findAncestor(node.parent, ts.isVariableDeclaration);
    return table && LISTS.has(nameOf(table) ?? "") ? [name] : [];
  });
  return new Set(found.filter((code) => /^[a-z_]+$/.test(code) && !INTERNAL.has(code)));
}

function nameOf(node: ts.Node): string | undefined {
  const { name } = node as { name?: ts.Node };
  return name && ts.isIdentifier(name) ? name.text : undefined;
}

/** The literal texts that an expression or a type may come to. */
function textsOf(node: ts.Node | undefined): string[] {
  if (!node) return [];
  if (ts.isStringLiteral(node)) return [node.text];
  if (ts.isLiteralTypeNode(node)) return textsOf(node.literal);
  if (ts.isUnionTypeNode(node)) return node.types.flatMap(textsOf);
  if (ts.isParenthesizedExpression(node) || ts.isAsExpression(node)) return textsOf(node.expression);
  if (ts.isConditionalExpression(node)) return [node.whenTrue, node.whenFalse].flatMap(textsOf);
  return ts.isBinaryExpression(node) ? textsOf(node.right) : [];
}
