import { messageOf } from "../../core/errors.ts";
import { isObject } from "../../core/json.ts";
import { checkOptions, invalidOption, is, type Rules } from "../../core/options.ts";
import { counted } from "../../core/text.ts";
import type { Awaitable, Tool, ToolContext } from "../../core/tool.ts";
import { globMatcher } from "../files/glob.ts";
import { isFolderPath, Sandbox, type SandboxOptions, sandboxRules } from "../files/sandbox.ts";
import { fingerprintAs, tool } from "../tool.ts";
import { type Corpus, corpusIn, corpusOf } from "./corpus.ts";
import { byEmbeddings, type EmbeddingModel } from "./embeddings.ts";
import type { Passage, SearchDocument } from "./passages.ts";
import { isRetriever, type Retriever, retrieve } from "./retriever.ts";
import { byKeywords, searcherOver } from "./searcher.ts";

/** Give one of `documents`, `folder` and `retriever`. */
export interface SearchToolOptions extends SandboxOptions {
  /** Texts to search, which are indexed in memory. */
  documents?: readonly SearchDocument[];
  /** Its text files are searched, at any depth. Keys and `.env` files are left out. */
  folder?: string | URL;
  /** Your own search, in place of the index. */
  retriever?: Retriever;
  /** Globs of the folder's files to search. The default is all. */
  include?: readonly string[];
  /** Searches by meaning with this model, instead of by keywords. */
  embeddings?: EmbeddingModel;
  /** The most characters in a passage. The default is 1,000. */
  passageLength?: number;
  /** The most passages that a search gives. The default is 5. */
  limit?: number;
  /** The default is "search". */
  name?: string;
  /** Tells the model what the documents are about. */
  description?: string;
  /** The names of the secrets that a retriever function needs. */
  secrets?: readonly string[];
  /** The default is two minutes. The first search builds the index within it. */
  timeoutMs?: number;
}

const MAX_QUERY_LENGTH = 2000;
const SOURCES = ["documents", "folder", "retriever"] as const;

const rules: Rules<SearchToolOptions> = {
  documents: is.list,
  folder: isFolderPath,
  retriever: [isRetriever, "a function, or an object with invoke, similaritySearch or getRelevantDocuments"],
  include: is.names,
  embeddings: [(value) => isObject(value) && typeof value.doEmbed === "function", "an AI SDK embedding model"],
  passageLength: [(value) => is.count[0](value) && (value as number) >= 50, "a whole number, 50 or more"],
  limit: is.positiveCount,
  name: is.name,
  description: is.text,
  secrets: is.names,
  timeoutMs: is.positive,
  ...sandboxRules,
};

/** The options that would do nothing with each source. */
const USELESS_WITH: Record<(typeof SOURCES)[number], (keyof SearchToolOptions)[]> = {
  documents: ["include", "deny", "allow", "maxFileBytes"],
  folder: [],
  retriever: ["include", "deny", "allow", "maxFileBytes", "embeddings", "passageLength"],
};

/** A tool that finds passages in your documents: by keywords, by embeddings, or through your own retriever. */
export function searchTool(options: SearchToolOptions): Tool {
  checkOptions("searchTool()", options, rules);
  const [source, another] = SOURCES.filter((each) => options[each] !== undefined);
  if (!source || another) throw invalidOption(`searchTool() needs exactly one of: ${SOURCES.join(", ")}.`);
  const useless = USELESS_WITH[source].find((option) => options[option] !== undefined);
  if (useless) throw invalidOption(`searchTool(): "${useless}" does not go with "${source}". Leave it out.`);

  const { name = "search", description = "Search the documents for passages about something." } = options;
  const search = searchOf(options);
  const made = tool({
    name,
    description,
    input: { query: "string" },
    effect: "read",
    secrets: options.secrets,
    timeoutMs: options.timeoutMs,
    async run({ query }, ctx) {
      if (query.trim() === "" || query.length > MAX_QUERY_LENGTH) {
        throw new Error(`"query" must have from 1 to ${counted(MAX_QUERY_LENGTH, "character")}.`);
      }
      const passages = await search(query, ctx);
      return passages.length > 0 ? passages : "Nothing was found. Try other words.";
    },
  });
  fingerprintAs(made.run, options.retriever, options.folder, options.limit);
  return made;
}

function searchOf(options: SearchToolOptions): (query: string, ctx: ToolContext) => Awaitable<Passage[]> {
  const { retriever, embeddings, limit = 5 } = options;
  if (retriever) return (query, ctx) => retrieve(retriever, query, limit, ctx);
  const search = searcherOver(corpusFor(options), embeddings ? byEmbeddings(embeddings) : byKeywords);
  return (query, ctx) => search(query, limit, ctx.signal);
}

function corpusFor(options: SearchToolOptions): Corpus {
  const { folder, documents = [], include = ["*"], passageLength = 1000 } = options;
  if (!folder) return corpusOf(documents, passageLength);
  const sandbox = new Sandbox("searchTool()", folder, options);
  try {
    return corpusIn(sandbox, globMatcher(include), passageLength);
  } catch (error) {
    throw invalidOption(`searchTool(): ${messageOf(error)}`);
  }
}
