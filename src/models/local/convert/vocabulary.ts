import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { isObject } from "../../../core/json.ts";
import { cannotConvert, type LlamaConfig, readSettings } from "./architecture.ts";
import type { Metadata, Value } from "./gguf.ts";

/** The parts of tokenizer.json that are used. */
interface Tokenizer {
  model?: { type?: string; byte_fallback?: boolean; vocab?: Record<string, number>; merges?: (string | string[])[] };
  added_tokens?: { id: number; content: string; special?: boolean }[];
  pre_tokenizer?: Step | null;
  post_processor?: Step | null;
}

interface Step {
  type: string;
  pretokenizers?: Step[];
  processors?: Step[];
  pattern?: { Regex?: string };
  single?: object[];
}

const KIND = { normal: 1, unknown: 2, control: 3, added: 4, unused: 5, byte: 6 };

/** The tokenizer and chat template of a model, as GGUF metadata. */
export async function vocabularyMetadata(name: string, folder: string, config: LlamaConfig): Promise<Metadata> {
  const tokenizer: Tokenizer = await readSettings(name, folder, "tokenizer.json");
  const hasSettings = existsSync(join(folder, "tokenizer_config.json"));
  const settings = hasSettings ? await readSettings(name, folder, "tokenizer_config.json") : {};
  const { type = "BPE", byte_fallback: sentencePiece, vocab, merges = [] } = tokenizer.model ?? {};
  if (type !== "BPE" || !vocab) throw cannotConvert(name, `its tokenizer is ${type} and has no BPE vocabulary`);

  const tokens = Array.from({ length: config.vocab_size }, (_, id) => `[PAD${id}]`);
  const kinds = tokens.map(() => KIND.unused);
  const define = (id: number, text: string, kind: number): void => {
    if (id >= tokens.length) return;
    tokens[id] = text;
    kinds[id] = sentencePiece && text === "<unk>" ? KIND.unknown : kind;
  };
  for (const [text, id] of Object.entries(vocab)) {
    define(id, text, sentencePiece && /^<0x[\dA-F]{2}>$/.test(text) ? KIND.byte : KIND.normal);
  }
  for (const { id, content, special } of tokenizer.added_tokens ?? []) {
    define(id, content, special ? KIND.control : KIND.added);
  }

  const idOf = (token: unknown, otherwise?: number | null): Value | undefined => {
    const found = tokens.indexOf(String(isObject(token) ? token.content : token));
    const id = token && found >= 0 ? found : otherwise;
    return typeof id === "number" ? { uint: id } : undefined;
  };
  const pairs = merges.map((merge) => (typeof merge === "string" ? merge : merge.join(" ")));
  return {
    "tokenizer.ggml.model": sentencePiece ? "llama" : "gpt2",
    "tokenizer.ggml.pre": sentencePiece ? "default" : preTokenizerOf(name, tokenizer),
    "tokenizer.ggml.tokens": { strings: tokens },
    "tokenizer.ggml.token_type": { ints: kinds },
    "tokenizer.ggml.merges": sentencePiece ? undefined : { strings: pairs },
    "tokenizer.ggml.scores": sentencePiece ? { floats: scoresOf(tokens, pairs) } : undefined,
    "tokenizer.ggml.bos_token_id": idOf(settings.bos_token, config.bos_token_id),
    "tokenizer.ggml.eos_token_id": idOf(settings.eos_token, [config.eos_token_id].flat()[0]),
    "tokenizer.ggml.unknown_token_id": idOf(settings.unk_token),
    "tokenizer.ggml.padding_token_id": idOf(settings.pad_token),
    "tokenizer.ggml.add_bos_token": settings.add_bos_token === true || startsWithSpecialToken(tokenizer),
    "tokenizer.chat_template": await chatTemplateOf(folder, settings.chat_template),
  };
}

/** llama.cpp knows each way of splitting text by a name, and a wrong one quietly makes the model worse. */
function preTokenizerOf(name: string, { pre_tokenizer: root }: Tokenizer): string {
  const steps = root?.pretokenizers ?? (root ? [root] : []);
  const types = steps.map(({ type }) => type).join(" + ");
  const pattern = steps[0]?.pattern?.Regex ?? "";
  if (types === "ByteLevel") return "gpt-2";
  if (types === "Digits + ByteLevel") return "smollm";
  if (types === "Split + ByteLevel" && pattern.startsWith("(?i:'s|")) {
    if (pattern.includes("|\\p{N}{1,3}|")) return "llama-bpe";
    if (pattern.includes("|\\p{N}|")) return "qwen2";
  }
  throw cannotConvert(name, `its tokenizer splits text in an unknown way (${types || "not at all"})`);
}

/** SentencePiece joins the pair with the best score, which is the one that BPE lists first. */
function scoresOf(tokens: string[], pairs: string[]): number[] {
  const ranks = new Map(pairs.map((pair, rank) => [pair.replace(" ", ""), rank] as const).reverse());
  return tokens.map((token) => -(ranks.get(token) ?? pairs.length));
}

function startsWithSpecialToken({ post_processor: root }: Tokenizer): boolean {
  return (root?.processors ?? [root]).some((step) => "SpecialToken" in (step?.single?.[0] ?? {}));
}

async function chatTemplateOf(folder: string, given: unknown): Promise<string | undefined> {
  const file = join(folder, "chat_template.jinja");
  if (existsSync(file)) return readFile(file, "utf8");
  const template = Array.isArray(given)
    ? given.filter(isObject).find(({ name }) => name === "default")?.template
    : given;
  return typeof template === "string" ? template : undefined;
}
