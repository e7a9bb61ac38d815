// node solve/make-data.js SOURCES FOLDER
// Draws the three tasks' rows from clones of the public data sets in SOURCES. ../README.md names them.
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import { INTENTS } from "./tasks.js";

const [sources, folder] = process.argv.slice(2);
if (!folder) {
  console.error("Give the folder of the clones, and the folder to write.");
  process.exit(2);
}

const read = (path) => readFileSync(join(sources, path), "utf8");
const lines = (path) => read(path).trim().split("\n").map(JSON.parse);
const write = (name, rows) => writeFileSync(join(folder, name), `${rows.join("\n")}\n`);
const hash = (row) => createHash("sha256").update(JSON.stringify(row)).digest("hex");
const sample = (rows, count) => rows.toSorted((a, b) => hash(a).localeCompare(hash(b))).slice(0, count);

function tickets() {
  const all = parse(read("task-specific-datasets/banking_data/test.csv"), { columns: true });
  const ofIntent = (intent) =>
    sample(
      all.filter(({ category }) => category === intent),
      20,
    );
  const rows = sample(INTENTS.flatMap(ofIntent), Infinity);
  return [
    "id,text,expected",
    ...rows.map(({ text, category }, row) => `${row + 1},"${text.replaceAll('"', '""')}",${category}`),
  ];
}

function gsm8k() {
  const numberIn = (answer) => Number(answer.split("####")[1].replaceAll(",", ""));
  const rows = sample(lines("grade-school-math/grade_school_math/data/test.jsonl"), 100);
  return rows.map(({ question, answer }) => JSON.stringify({ question, expected: numberIn(answer) }));
}

/** BFCL names its types as Python does. */
const TYPES = { dict: "object", float: "number", tuple: "array", any: "string" };
const asJsonSchema = (key, value) => (key === "type" && Object.hasOwn(TYPES, value) ? TYPES[value] : value);

function bfcl(category, count) {
  const file = (within) =>
    lines(`gorilla/berkeley-function-call-leaderboard/bfcl_eval/data/${within}BFCL_v4_${category}.json`);
  const answers = category === "irrelevance" ? [] : file("possible_answer/");
  return sample(file(""), count).map(({ id, question, function: tools }) => {
    const accepted = answers.find((answer) => answer.id === id)?.ground_truth ?? [];
    return JSON.stringify({
      id,
      question: question[0].at(-1).content,
      tools: JSON.parse(JSON.stringify(tools), asJsonSchema),
      accepted,
    });
  });
}

mkdirSync(folder, { recursive: true });
write("tickets.csv", tickets());
write("gsm8k.jsonl", gsm8k());
write("bfcl.jsonl", [...bfcl("multiple", 60), ...bfcl("parallel", 20), ...bfcl("irrelevance", 20)]);
