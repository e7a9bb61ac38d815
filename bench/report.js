// node report.js: prints the tables of docs/benchmarks.md from results/, and draws its chart.
import { writeFileSync } from "node:fs";
import { chart } from "./report/chart.js";
import { costRatios, costTable, peerTable, stressTable } from "./report/loop.js";
import { checksTable, scoresOf, solveTables } from "./report/solve.js";

console.log([...solveTables(), checksTable(), costTable(), peerTable(), stressTable()].join("\n\n"));
writeFileSync(new URL("../docs/images/benchmarks.svg", import.meta.url), chart(scoresOf("chains"), costRatios()));
