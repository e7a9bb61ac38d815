import fc from "fast-check";
import { expect, test } from "vitest";
import { deltaFilter } from "../../src/replies/deltas.ts";
import { parseWhole } from "../../src/replies/loose-json.ts";
import { actions, leaked, unreadable, verbatim } from "./examples.ts";
import { cases, native, read, stream, text } from "./support.ts";

const settings = { seed: 7, numRuns: Number(process.env.READER_RUNS ?? 1500) };
const protocol = fc.constantFrom(native, text);
const withCalls = [...Object.values(leaked), ...Object.values(actions)].map(([content]) => content);
const known: string[] = [
  ...cases.map((row) => row.content),
  ...withCalls,
  ...Object.values({ ...verbatim, ...unreadable }),
];
const fragment = fc.constantFrom(
  ...[
    "\n",
    "\n",
    "\r\n",
    " ",
    ". ",
    ": ",
    "a",
    "A",
    "1",
    "*",
    "**",
    "- ",
    "# ",
    "`",
    "```",
    "```json\n",
    "~~~",
    '"',
    "'",
    ">",
  ],
  ...[
    "<",
    "[",
    "]",
    "{",
    "}",
    "(",
    ")",
    "<think>",
    "</think>",
    "[THINK]",
    "<tool_call>",
    "</tool_call>",
    "[TOOL_CALLS]",
  ],
  ...[
    "Thought:",
    "Action:",
    "Action Input:",
    "Observation:",
    "Final Answer:",
    "Final Answer",
    "Answer:",
    "None",
    "now",
  ],
  ...["Finish[", "search[", "<|channel|>", "analysis", "final", "<|message|>", "<|end|>", "<|start|>", "<|im_end|>"],
  ...['{"name": "now", "arguments": {}}', "<function=now>", "</function>", "Let me see", "😀", "。", "："],
);
const soup = fc.array(fragment, { maxLength: 14, size: "max" }).map((parts) => parts.join(""));
const reply = fc.oneof(
  soup,
  fc.tuple(soup, fc.constantFrom(...known), soup).map((parts) => parts.join("")),
);

function split(content: string, sizes: number[]): string[] {
  const chunks: string[] = [];
  for (let at = 0; at < content.length; at += chunks.at(-1)!.length) {
    chunks.push(content.slice(at, at + sizes[chunks.length % sizes.length]!));
  }
  return chunks;
}

test("any split into chunks gives the same deltas", () => {
  const sizes = fc.array(fc.integer({ min: 1, max: 12 }), { minLength: 1 });
  const property = fc.property(reply, sizes, protocol, (content, sizes, options) => {
    const whole = stream([content], options);
    expect(stream(split(content, sizes), options)).toEqual(whole);
    expect(stream(content.split(""), options)).toEqual(whole);
  });
  fc.assert(property, settings);
});

test("the deltas are the reading, unless text turns out later to have been reasoning", () => {
  const property = fc.property(reply, protocol, (content, options) => {
    const { text, reasoning } = read(content, options);
    const streamed = stream(content.split(""), options);
    if (streamed.reasoning === reasoning) expect(streamed.text).toBe(text);
    else expect(streamed.text.endsWith(text)).toBe(true);
  });
  fc.assert(property, settings);
});

test("prose flows as it arrives, and labels never do", () => {
  expect(deltaFilter(native).push("Hello")).toEqual([{ type: "text", text: "Hello" }]);
  const filter = deltaFilter(text);
  expect(["Thou", "ght: Easy", ".\nFinal Ans", "wer: It", " is 4"].map((chunk) => filter.push(chunk))).toEqual([
    [],
    [{ type: "reasoning", text: "Easy" }],
    [{ type: "reasoning", text: "." }],
    [{ type: "text", text: "It" }],
    [{ type: "text", text: " is 4" }],
  ]);
});

function expectNoOtherCall(content: string, options: typeof text): void {
  const whole: any = read(content, options);
  for (let end = 0; end < content.length; end++) {
    const reading = read(content.slice(0, end), options);
    if (reading.kind === "calls")
      expect(reading.calls, content.slice(0, end)).toEqual(whole.calls.slice(0, reading.calls.length));
  }
}

test("no prefix of a known call runs as a different call", () => {
  const all = [...withCalls, ...cases.filter((row) => row.expect.calls).map((row) => row.content)];
  // Until its closing tag arrives, unopened reasoning is a reply like any other.
  for (const content of all.filter((each) => !/ no\n<\/think>/.test(each))) expectNoOtherCall(content, text);
});

test("no prefix of a generated call runs as a different call", () => {
  const forms: ((json: string, content: string) => string)[] = [
    (json) => `Thought: Save.\nAction: write_file\nAction Input: ${json}`,
    (json) => `<tool_call>{"name": "write_file", "arguments": ${json}}</tool_call>`,
    (json) => `{"name": "write_file", "parameters": ${json}}`,
    (json) => `[TOOL_CALLS]write_file[ARGS]${json}`,
    (json) => `<function=write_file>${json}</function>`,
    (json) => `<|channel|>commentary to=functions.write_file<|message|>${json}<|call|>`,
    (_, content) => `[write_file(path="a", content=${JSON.stringify(content)})]`,
  ];
  const property = fc.property(soup, fc.constantFrom(...forms), protocol, (content, form, options) => {
    const args = { path: "a", content };
    const json = JSON.stringify(args);
    expect(read(form(json, content), options)).toMatchObject({ calls: [{ name: "write_file", args }] });
    expectNoOtherCall(form(json, content), options);
    for (let end = 1; end < json.length; end++) {
      expect(read("", options, { calls: [{ name: "write_file", arguments: json.slice(0, end) }] }).kind).toBe(
        "unreadable",
      );
    }
  });
  fc.assert(property, { ...settings, numRuns: settings.numRuns / 10 });
});

test("mending never changes valid JSON", () => {
  const property = fc.property(
    fc.oneof(
      fc.json(),
      soup.map((each) => JSON.stringify([each, { [each]: each }])),
    ),
    (json) => {
      expect(parseWhole(json)).toEqual(JSON.parse(json));
    },
  );
  fc.assert(property, settings);
});
