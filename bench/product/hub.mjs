// Usage: node bench/product/hub.mjs DATA_FOLDER
// Puts every tool of bfcl.jsonl behind one hub, and searches it with each question as it is written.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { reactAgent, tool, toolHub } from "../../dist/index.js";
import { scriptedModel } from "../../dist/testing/index.js";

const [folder] = process.argv.slice(2);
if (!folder) {
  console.error("Give the folder that holds bfcl.jsonl: node bench/product/hub.mjs DATA_FOLDER");
  process.exit(2);
}
const rows = readFileSync(join(folder, "bfcl.jsonl"), "utf8").trim().split("\n").map(JSON.parse);

// A name that several rows define keeps its first definition.
const byName = new Map(rows.flatMap((row) => row.tools.map((spec) => [spec.name, spec])).reverse());
const specs = [...byName.values()].reverse();
const toolOf = ({ name, description, parameters }) => tool({ name, description, input: parameters, run: () => "" });

async function search(hub, query) {
  const model = scriptedModel([{ calls: [{ name: "tool_hub", args: { action: "search", query } }] }, "Done."]);
  const { trace } = await reactAgent({ model, tools: [hub] }).run("Find a tool.");
  const { observation, startedAt, endedAt } = trace[0].calls[0];
  const { messages, tools } = model.requests[0];
  const names = observation.split("\n").map((line) => line.split("(")[0]);
  return { names, ms: endedAt - startedAt, first: JSON.stringify({ messages, tools }) };
}

const hub = toolHub({ tools: specs.map(toolOf) });
/** For each question, the place of the tool that it needs, or of the last of them. */
const ranks = [];
for (const { question, accepted } of rows.filter((row) => row.accepted.length > 0)) {
  const { names } = await search(hub, question);
  ranks.push(Math.max(...accepted.flatMap(Object.keys).map((name) => names.indexOf(name) + 1 || Infinity)));
}

const within = (places) => {
  const count = ranks.filter((rank) => rank <= places).length;
  return `${count} (${((100 * count) / ranks.length).toFixed(1)}%)`;
};
console.log(`${specs.length} tools, and ${ranks.length} questions that need one`);
console.log(`The right tool is first for ${within(1)}, and in the top five for ${within(5)}.\n`);

const firsts = new Set();
for (const size of [10, 1000]) {
  const copies = Array.from({ length: size }, (_, index) => specs[index % specs.length]);
  const sized = toolHub({ tools: copies.map((spec, index) => toolOf({ ...spec, name: `${spec.name}_${index}` })) });
  const [cold, warm] = [await search(sized, rows[0].question), await search(sized, rows[1].question)];
  firsts.add(cold.first);
  console.log(
    `${size} tools: first request ${Buffer.byteLength(cold.first)} bytes, first search ${cold.ms} ms, next ${warm.ms} ms`,
  );
}
console.log(`The first requests are ${firsts.size === 1 ? "identical" : "different"}.`);
if (firsts.size > 1) process.exitCode = 1;
