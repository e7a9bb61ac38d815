import type { JsonObject } from "../../core/json.ts";
import { checkOptions, either, is, type Rules } from "../../core/options.ts";
import type { Awaitable, RunContext, Tool } from "../../core/tool.ts";
import { deleteFile } from "./delete.ts";
import { editFile } from "./edit.ts";
import { type SharedSettings, toTool } from "./file-tool.ts";
import { listFiles } from "./list.ts";
import { moveFile } from "./move.ts";
import { readFile } from "./read.ts";
import { isFolderPath, Sandbox, type SandboxOptions, sandboxRules } from "./sandbox.ts";
import { searchFiles } from "./search.ts";
import { writeFile } from "./write.ts";

const OPERATIONS = ["read", "list", "search", "write", "edit", "move", "delete"] as const;
const LONGEST_SEARCH_MS = 3_600_000;

type Operation = (typeof OPERATIONS)[number];

/** The options of `fileTools()`. */
export interface FileToolsOptions extends SandboxOptions {
  /** The folder that the tools are confined to. It must exist. */
  root: string | URL;
  /** The tools to offer. The default is all seven. */
  only?: readonly Operation[];
  /** Whether a person must approve a write, an edit, a move or a deletion. The default is `true`. */
  requiresReview?: boolean | ((call: { tool: string; args: JsonObject }, ctx: RunContext) => Awaitable<boolean>);
  /** Over HTTP, only a caller with this role may decide about a change. */
  reviewRole?: string;
  /** Denies a change that nobody has decided on after so long. */
  reviewDeadlineMs?: number;
  /** Goes before each tool's name, so that one agent can have two roots. */
  prefix?: string;
  /** How long a search may take before it gives what it has. The default is 10,000. */
  searchTimeoutMs?: number;
}

const rules: Rules<FileToolsOptions> = {
  root: isFolderPath,
  only: [
    (value) => Array.isArray(value) && value.every((item) => OPERATIONS.includes(item)),
    `an array with some of: ${OPERATIONS.join(", ")}`,
  ],
  requiresReview: either(is.flag, is.function),
  reviewRole: is.name,
  reviewDeadlineMs: is.positive,
  prefix: is.text,
  searchTimeoutMs: [
    (value) => is.positiveCount[0](value) && (value as number) <= LONGEST_SEARCH_MS,
    `a whole number from 1 to ${LONGEST_SEARCH_MS}`,
  ],
  ...sandboxRules,
};

/** Tools that read, list, search, write, edit, move and delete files, within one folder. */
export function fileTools(options: FileToolsOptions): Tool[] {
  checkOptions("fileTools()", options, rules, ["root"]);
  const { only = OPERATIONS, requiresReview = true, reviewDeadlineMs, prefix = "", searchTimeoutMs = 10_000 } = options;
  const sandbox = new Sandbox("fileTools()", options.root, options);
  const settings: SharedSettings = {
    prefix,
    reviewRole: options.reviewRole,
    reviewDeadlineMs,
    needsReview:
      requiresReview &&
      ((tool, args, ctx) => requiresReview === true || requiresReview({ tool, args: args as JsonObject }, ctx)),
  };
  const tools: Record<Operation, Tool> = {
    read: toTool(readFile(sandbox), settings),
    list: toTool(listFiles(sandbox), settings),
    search: toTool(searchFiles(sandbox, searchTimeoutMs), settings),
    write: toTool(writeFile(sandbox), settings),
    edit: toTool(editFile(sandbox), settings),
    move: toTool(moveFile(sandbox), settings),
    delete: toTool(deleteFile(sandbox), settings),
  };
  return [...new Set(only)].map((operation) => tools[operation]);
}
