// Reads hostile replies of 1 and 10 MB. Linear time gives a ratio near 10, and quadratic time one near 100.
import { deltaFilter } from "../../src/replies/deltas.ts";
import { readReply } from "../../src/replies/read.ts";
import { readValue } from "../../src/replies/value.ts";

const MB = 1_000_000;
// Only the larger reply outlives the young heap, so garbage collection alone can take a ratio to about 30.
const WORST_RATIO = 50;
// Under this many milliseconds for 10 MB, a ratio is mostly noise.
const NOISE = 50;

const parameters = { type: "object", properties: { query: { type: "string" } }, required: ["query"] };
const options = { protocol: "text", tools: [{ name: "search", description: "", parameters }] };

/** Each reply is a start, then a unit repeated. */
const replies = {
  prose: ["", "It rains: a lot. And then it stops.\n"],
  "open brackets": ["", "["],
  "open braces": ["<tool_call>", '{"a":'],
  "bracket pairs": ["", "[a] {b} "],
  "brackets in an action": ["Action: search[", "["],
  "angle brackets": ["", "<a"],
  "call tags": ["", "<tool_call>"],
  "call tags in prose": ["", "a <tool_call> b "],
  "parameter tags": ["<function=search>", "<parameter=query></parameter "],
  "think tags": ["", "<think>a</think></think>"],
  "harmony headers": ["", "<|channel|> to=a "],
  quotes: ['Action: search\nAction Input: {"query": "', ' "a" \\"'],
  fences: ["", '```json\n{"name": 1}\n```\nSo.\n'],
  backticks: ["", "`"],
  labels: ["", "Thought: a. Action: b\n"],
  "quoted calls": ["", 'For example:\nAction: search\nAction Input: {"query": "a"}\nSo.\n'],
  calls: ["", "Action: search[a]\n"],
  space: ["Action:", " \n"],
  digits: ['<tool_call>{"query": 0.', "1"],
};

const ways = {
  whole: (text) => readReply({ content: [{ type: "text", text }] }, options),
  streamed: (text) => {
    const filter = deltaFilter(options);
    for (let at = 0; at < text.length; at += 16) filter.push(text.slice(at, at + 16));
    filter.end();
  },
  arguments: (text) => readReply({ content: [], calls: [{ name: "search", arguments: text }] }, options),
  value: (text) => readValue(text, parameters),
};

/** Processor time, which other work on the machine disturbs less than it does the clock. */
function time(work) {
  const start = process.cpuUsage();
  work();
  const { user, system } = process.cpuUsage(start);
  return (user + system) / 1000;
}

console.log(`Milliseconds for 10 MB, and the ratio to 1 MB\n\n| Reply | ${Object.keys(ways).join(" | ")} |`);
console.log(`|---|${"---|".repeat(Object.keys(ways).length)}`);
for (const [name, [start, unit]] of Object.entries(replies)) {
  const [small, large] = [MB, 10 * MB].map((size) => start + unit.repeat(size / unit.length));
  const cells = Object.values(ways).map((way) => {
    way(small);
    const [one, ten] = [small, large].map((text) => time(() => way(text)));
    if (ten < NOISE) return ten.toFixed(0);
    if (ten / one > WORST_RATIO) process.exitCode = 1;
    return `${ten.toFixed(0)} (${(ten / one).toFixed(1)}x)`;
  });
  console.log(`| ${name} | ${cells.join(" | ")} |`);
}
