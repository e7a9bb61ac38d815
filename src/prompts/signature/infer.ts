// Reads a signature at compile time. parse.ts and field-type.ts read the same grammar at run time, and have the last
// word. Each step here gives [what it read, the rest of the text], or a Mistake.

interface Mistake<Advice extends string = string> {
  mistake: Advice;
}

type Space = " " | "\n" | "\r" | "\t";
type Mark = Space | "," | ":" | "[" | "]" | "(" | ")" | "-" | "=" | "<" | ">" | "|" | "?" | "'" | '"' | "." | ";";

type Skip<Text> = Text extends `${Space}${infer Rest}` ? Skip<Rest> : Text;
type TrimEnd<Text> = Text extends `${infer Start}${Space}` ? TrimEnd<Start> : Text;

type Until<Text, Stop, Read extends string = ""> = Text extends `${infer First}${infer Rest}`
  ? First extends Stop
    ? [Read, Text]
    : Until<Rest, Stop, `${Read}${First}`>
  : [Read, ""];

type Expected<What extends string, Text> = Mistake<`${What} should come ${Text extends ""
  ? "at the end"
  : `before: ${Text & string}`}`>;

type Closed<Value, Text, Close extends string> =
  Skip<Text> extends `${Close}${infer Rest}` ? [Value, Rest] : Expected<`'${Close}'`, Skip<Text>>;

interface Basic {
  str: string;
  string: string;
  file: string;
  int: number;
  integer: number;
  float: number;
  number: number;
  bool: boolean;
  boolean: boolean;
  None: null;
}

type ReadType<Text> =
  Until<Skip<Text>, Mark> extends [infer Name extends string, infer Rest]
    ? Suffixed<Name extends keyof Basic ? [Basic[Name], Rest] : Compound<Name, Skip<Rest>>>
    : never;

type Compound<Name extends string, Text> = Name extends "enum"
  ? Text extends `(${infer Rest}`
    ? Choices<Rest, ")">
    : Expected<"'('", Text>
  : Name extends "Literal" | "list" | "Optional" | "Union" | "dict"
    ? Text extends `[${infer Rest}`
      ? Name extends "Literal"
        ? Choices<Rest, "]">
        : Applied<Name, Members<Rest>>
      : Expected<"'['", Text>
    : Name extends ""
      ? Expected<"a type", Text>
      : Mistake<`there is no type '${Name}'; use str, int, float, bool, file, enum, Literal, list, Optional, dict or Union`>;

type Members<Text, Read extends unknown[] = []> =
  ReadType<Text> extends infer Step
    ? Step extends [infer Value, infer Rest]
      ? Rest extends `,${infer More}`
        ? Members<More, [...Read, Value]>
        : Closed<[...Read, Value], Rest, "]">
      : Step
    : never;

type Applied<Name extends string, Step> = Step extends [infer Types extends unknown[], infer Rest]
  ? [Name, Types] extends ["list", [infer Item]]
    ? [Item[], Rest]
    : [Name, Types] extends ["Optional", [infer Value]]
      ? [Value | null, Rest]
      : [Name, Types] extends ["dict", [string, infer Value]]
        ? [Record<string, Value>, Rest]
        : Name extends "Union"
          ? [Types[number], Rest]
          : Mistake<`write ${Name extends "dict" ? "dict[str, T]" : `${Name}[T]`}`>
  : Step;

type Choices<Text, Close extends string, Read = never> =
  Choice<Skip<Text>, Close> extends [infer Value, infer Rest]
    ? [Value] extends [never]
      ? Expected<"a value", Rest>
      : Skip<Rest> extends `,${infer More}`
        ? Choices<More, Close, Read | Value>
        : Closed<Read | Value, Rest, Close>
    : never;

type Choice<Text, Close> = Text extends `'${infer Value}'${infer Rest}`
  ? [Value, Rest]
  : Text extends `"${infer Value}"${infer Rest}`
    ? [Value, Rest]
    : Until<Text, "," | Close> extends [infer Bare, infer Rest]
      ? [Close extends "]" ? Numeric<Exclude<TrimEnd<Bare>, "">> : Exclude<TrimEnd<Bare>, "">, Rest]
      : never;

type Numeric<Text> = Text extends `${infer Value extends number}` ? (number extends Value ? Text : Value) : Text;

/** Empty brackets make a list. Bounds leave the type as it is. */
type Suffixed<Step> = Step extends [infer Value, infer Text]
  ? Skip<Text> extends `[${infer Inside}]${infer Rest}`
    ? Skip<Inside> extends ""
      ? Suffixed<[Value[], Rest]>
      : Inside extends `${string},${string}`
        ? Suffixed<[Value, Rest]>
        : Mistake<"bounds are two numbers, of which one may be left out: [1, 5], [1,] or [,5]">
    : [Value, Skip<Text>]
  : Step;

type Entry = [name: PropertyKey, value: unknown];

type ReadFields<Text, Read extends Entry = never> =
  Until<Skip<Text>, Mark> extends [infer Name extends string, infer After]
    ? Name extends ""
      ? Expected<"a field's name", After>
      : (Skip<After> extends `:${infer Type}` ? ReadType<Type> : [string, Skip<After>]) extends infer Step
        ? Step extends [infer Value, infer Rest]
          ? Rest extends `,${infer More}`
            ? ReadFields<More, Read | [Name, Value]>
            : [Read | [Name, Value], Rest]
          : Step
        : never
    : never;

type ReadText<Text> =
  ReadFields<Text> extends infer Before
    ? Before extends [infer Inputs, infer Rest]
      ? Rest extends `->${infer More}`
        ? ReadFields<More> extends infer After
          ? After extends [infer Outputs, infer End]
            ? End extends ""
              ? { inputs: Inputs; outputs: Outputs }
              : Expected<"','", End>
            : After
          : never
        : Expected<"',' or '->'", Rest>
      : Before
    : never;

/** False of `string`, and of a template with a part that is only known at run time. */
type IsLiteral<Text extends PropertyKey> = Record<never, never> extends Record<Text, true> ? false : true;

type TypeOf<Field> = Field extends { type: infer Type }
  ? TypeOf<Type>
  : Field extends string
    ? IsLiteral<Field> extends true
      ? ReadType<Field> extends infer Step
        ? Step extends [infer Value, infer Rest]
          ? Rest extends ""
            ? Value
            : Expected<"the type's end", Rest>
          : Step
        : never
      : unknown
    : string;

type EntriesOf<Fields> = { [Name in keyof Fields]-?: [Name, TypeOf<Fields[Name]>] }[keyof Fields];

type ReadObject<Inputs, Outputs> =
  Extract<EntriesOf<Inputs> | EntriesOf<Outputs>, [unknown, Mistake]> extends infer Wrong extends Entry
    ? [Wrong] extends [never]
      ? { inputs: EntriesOf<Inputs>; outputs: EntriesOf<Outputs> }
      : Wrong[1]
    : never;

/** `undefined` where the fields are not known until the program runs. */
type Read<S> = S extends string
  ? IsLiteral<S> extends true
    ? ReadText<S>
    : undefined
  : S extends { inputs: infer Inputs; outputs: infer Outputs }
    ? IsLiteral<keyof Inputs | keyof Outputs> extends true
      ? ReadObject<Inputs, Outputs>
      : undefined
    : undefined;

type Flat<T> = { [Name in keyof T]: T[Name] } & {};

type Frozen<T> = T extends (infer Item)[] ? readonly Frozen<Item>[] : T;

type InputRecord<Inputs extends Entry> = Flat<
  { [Input in Inputs as null extends Input[1] ? never : Input[0]]: Frozen<Input[1]> } & {
    [Input in Inputs as null extends Input[1] ? Input[0] : never]?: Frozen<Input[1]> | undefined;
  }
>;

/** The plain values of the only field, if there is only one. */
type Bare<Each extends Entry, All extends Entry = Each> = Each extends Entry
  ? [All[0]] extends [Each[0]]
    ? Extract<Each[1], string | number | boolean>
    : never
  : never;

/** What an agent of this signature is given. */
export type SignatureInput<S> =
  Read<S> extends { inputs: infer Inputs extends Entry } ? InputRecord<Inputs> | Bare<Inputs> : unknown;

/** What an agent of this signature answers. */
export type SignatureOutput<S> =
  Read<S> extends { outputs: infer Outputs extends Entry }
    ? { [Output in Outputs as Output[0]]: Output[1] }
    : Record<string, unknown>;

/** The signature itself or, so that the compiler prints it, what is wrong with it. */
export type WellFormed<S> = Read<S> extends Mistake<infer Advice> ? `Mistake in the signature: ${Advice}` : S;
