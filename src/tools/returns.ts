// A tool's plain return value is always data. These helpers mark the rest with a symbol, which no JSON can carry.
import type { Json, JsonObject, JsonSchema } from "../core/json.ts";
import type { FilePart } from "../core/messages.ts";
import { checkOptions, invalidOption, is, type Rules } from "../core/options.ts";

const MARK = Symbol.for("treadle.toolReturn");

/** A result with something added, or a wait for one. It is made by `forReview`, `withFiles`, `askUser` and their like. */
export interface ToolReturn {
  readonly [MARK]: { result: unknown; review?: ReviewOptions; files?: FilePart[]; forModel?: unknown; wait?: ToolWait };
}

/** What a call waits for. Whatever arrives is its result. */
export type ToolWait =
  | {
      for: "input";
      message: string;
      schema?: JsonSchema;
      role?: string;
      external?: true;
      deadlineMs?: number;
      args?: JsonObject;
      continuation?: Json;
    }
  | { for: "signal"; name: string; deadlineMs?: number }
  | { for: "time"; until: number };

interface ReviewOptions {
  /** What the person is asked. */
  message?: string;
  /** The role that may decide. The default is the tool's `reviewRole`. */
  role?: string;
  /** Denies the result if nobody has decided after so long. */
  deadlineMs?: number;
}

/** An image, a PDF or a text file for the model. */
export interface FileInput {
  /** Such as `image/png`. */
  mediaType: string;
  /** The bytes, or their base64. */
  data: Uint8Array | string;
  /** The file's name, for the model. */
  name?: string;
}

/** Node decodes any text as base64, by skipping what does not fit. Plain text or a data URL would arrive as noise. */
const NOT_BASE64 = /[^\w+/=\r\n-]/;

const reviewRules: Rules<ReviewOptions> = { message: is.text, role: is.name, deadlineMs: is.positive };
const fileRules: Rules<FileInput> = {
  mediaType: is.name,
  data: [
    (value) => (typeof value === "string" ? !NOT_BASE64.test(value) : value instanceof Uint8Array),
    "bytes or base64",
  ],
  name: is.text,
};

/** Keeps a result from the model until a person has approved it. The tool has run by then: see `requiresReview`. */
export function forReview(result: unknown, options: ReviewOptions = {}): ToolReturn {
  checkOptions("forReview()", options, reviewRules);
  return { [MARK]: { ...unpack(result), review: options } };
}

/** Sends files to the model along with a result. */
export function withFiles(result: unknown, files: readonly FileInput[]): ToolReturn {
  if (!Array.isArray(files)) throw invalidOption("withFiles() takes a result, and then an array of files.");
  const parts = fileParts("A file of withFiles()", files);
  const inner = unpack(result);
  return { [MARK]: { ...inner, files: [...(inner.files ?? []), ...parts] } };
}

export function fileParts(owner: string, files: readonly FileInput[]): FilePart[] {
  return files.map((file): FilePart => {
    checkOptions(owner, file, fileRules, ["mediaType", "data"]);
    return {
      ...file,
      type: "file",
      data: typeof file.data === "string" ? file.data : Buffer.from(file.data).toString("base64"),
    };
  });
}

export function waiting(wait: ToolWait): ToolReturn {
  return { [MARK]: { result: undefined, wait } };
}

/** Has the model see `forModel`, while events and the trace get the result. The files of both are sent. */
export function shownAs(result: unknown, forModel: unknown): ToolReturn {
  const [whole, shown] = [unpack(result), unpack(forModel)];
  const files = whole.files ? [...whole.files, ...(shown.files ?? [])] : shown.files;
  return { [MARK]: { ...whole, files, forModel: shown.result } };
}

export function unpack(returned: unknown): ToolReturn[typeof MARK] {
  return typeof returned === "object" && returned !== null && MARK in returned
    ? (returned as ToolReturn)[MARK]
    : { result: returned };
}
