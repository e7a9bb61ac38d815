import { sqlite } from "treadle";
import { FORMAT_VERSION } from "../../src/stores/sqlite/format.ts";
import { folderWith } from "../support/folders.ts";
import { everyFormatOpens } from "./formats.ts";

everyFormatOpens(FORMAT_VERSION, "db", async (bytes) => sqlite(`${folderWith({ "runs.db": bytes })}/runs.db`));
