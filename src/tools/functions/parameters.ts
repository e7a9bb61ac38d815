import type TS from "typescript";
import { listed } from "../../core/text.ts";
import type { Comment } from "./comments.ts";
import { faultAt, type Source } from "./compiler.ts";
import type { FunctionDocs } from "./docs.ts";
import { literalOf, objectSchema, type Property, SchemaWriter } from "./schema.ts";

interface Parameter {
  symbol: TS.Symbol;
  node: TS.ParameterDeclaration;
  type: TS.Type;
}

type Parameters = Pick<FunctionDocs, "input" | "positions" | "takesContext"> & { secrets: string[] };

const CONTEXTS: readonly unknown[] = ["ToolContext", "RunContext"];

export function describeParameters(source: Source, signature: TS.Signature, comment: Comment): Parameters {
  const { checker } = source;
  const all = signature.parameters.map((symbol) => parameterOf(source, symbol, signature.getDeclaration()));
  const context = all.find(({ type }) => isContext(type));
  if (context && context !== all.at(-1)) throw faultAt(context.node, "A ToolContext must be the last parameter.");
  const given = all.filter((parameter) => parameter !== context);
  const writer = new SchemaWriter(source);
  const [only, another] = given;
  const record = only && !another && checker.getNonNullableType(only.type);
  const asObject = record && writer.isRecord(record);

  const properties = asObject
    ? propertiesOf(source, writer, { ...only, type: record })
    : given.map((parameter) => positional(source, writer, parameter, comment, all));
  const names = properties.map(({ name }) => name);
  const isPattern = all.some(({ node }) => !source.ts.isIdentifier(node.name));
  const known = [...names, ...all.map(({ symbol }) => symbol.name)];
  for (const [path, description] of comment.params) {
    const steps = path.replaceAll("[]", "").split(".");
    const [first = ""] = steps;
    if (!isPattern && !known.includes(first) && !known.includes(`_${first}`))
      throw faultAt(signature.getDeclaration(), `@param ${path} names none of the parameters: ${listed(names)}.`);
    const isWhole = asObject && (steps.length > 1 || first === only.symbol.name) && !names.includes(first);
    describe(properties, isWhole ? steps.slice(1) : steps, description);
  }

  const { definitions: $defs } = writer;
  const positions = names.map((name, index) => (given[index]?.node.dotDotDotToken ? `...${name}` : name));
  return {
    input: { ...objectSchema(properties), ...(Object.keys($defs).length > 0 && { $defs }) },
    ...(!asObject && { positions }),
    ...(context && { takesContext: true }),
    secrets: context ? secretsOf(source, context.type) : [],
  };
}

function parameterOf({ ts, checker }: Source, symbol: TS.Symbol, owner: TS.Node): Parameter {
  const node = symbol.valueDeclaration;
  if (!node || !ts.isParameter(node)) throw faultAt(owner, `Write out the parameter "${symbol.name}", with its type.`);
  const type = checker.getTypeOfSymbol(symbol);
  const isImplicit = type === checker.getAnyType() || !ts.isIdentifier(node.name) || node.dotDotDotToken;
  const isContextual = ts.isExpression(node.parent) && checker.getContextualType(node.parent)?.getCallSignatures()[0];
  const isUntyped =
    isImplicit && !node.type && !ts.getJSDocType(node) && (type === checker.getAnyType() || !isContextual);
  if (isUntyped && !(node.initializer && ts.isIdentifier(node.name))) {
    throw faultAt(
      node,
      `The parameter ${node.name.getText()} has no type. Give it one or, if this is compiled code, run treadle generate on its source.`,
    );
  }
  return { symbol, node, type };
}

/** A part of the context counts too, or a model would be asked to make it up. */
function isContext(type: TS.Type): boolean {
  const comesFromContext = ({ declarations }: TS.Symbol): boolean =>
    CONTEXTS.includes((declarations?.[0]?.parent as TS.InterfaceDeclaration | undefined)?.name?.text);
  return type.getNonNullableType().getProperties().some(comesFromContext);
}

function secretsOf({ checker }: Source, context: TS.Type): string[] {
  const secrets = context.getNonNullableType().getProperty("secrets");
  return secrets ? checker.getPropertiesOfType(checker.getTypeOfSymbol(secrets)).map(({ name }) => name) : [];
}

function propertiesOf(source: Source, writer: SchemaWriter, { symbol, node, type }: Parameter): Property[] {
  const pattern = source.ts.isObjectBindingPattern(node.name) ? node.name : undefined;
  return writer.properties(type, { path: pattern ? "arguments" : symbol.name, node }).map((property) => {
    const element = pattern?.elements.find((each) => (each.propertyName ?? each.name).getText() === property.name);
    return withDefault(source, property, element?.initializer);
  });
}

function positional(
  source: Source,
  writer: SchemaWriter,
  { symbol, node }: Parameter,
  { params }: Comment,
  all: readonly Parameter[],
): Property {
  const isNamed = (parameter: TS.ParameterDeclaration): boolean => source.ts.isIdentifier(parameter.name);
  const spare = [...params.keys()].filter((key) => !key.includes(".") && !all.some((each) => each.symbol.name === key));
  const unnamed = all.map((each) => each.node).filter((each) => !isNamed(each));
  const name = isNamed(node) ? symbol.name : spare[unnamed.indexOf(node)];
  if (!name) throw faultAt(node, `The parameter ${node.name.getText()} has no name. Give it one with @param.`);
  const { schema, optional } = writer.property(symbol, { path: name, node });
  const property = { name, schema, optional: optional || Boolean(node.questionToken ?? node.dotDotDotToken) };
  return withDefault(source, property, node.initializer);
}

/** The function applies its default itself. A plain one is also shown to the model. */
function withDefault(source: Source, property: Property, initializer: TS.Expression | undefined): Property {
  if (!initializer) return property;
  const value = literalOf(source, source.checker.getTypeAtLocation(initializer));
  const schema = value === undefined ? property.schema : { ...property.schema, default: value };
  return { ...property, schema, optional: true };
}

type Described = { description?: string; properties?: Record<string, Described>; items?: Described };

/** Puts the text of `@param a.b` in its place. */
function describe(properties: readonly Property[], [first, ...rest]: readonly string[], description: string): void {
  let schema: Described | undefined = properties.find(({ name }) => name === first)?.schema;
  for (const step of rest) schema = (schema?.items ?? schema)?.properties?.[step];
  if (schema && description) schema.description = description;
}
