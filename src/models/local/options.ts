import { either, is, oneOf, type Rules } from "../../core/options.ts";

/** How the embedded model runs. */
export interface LocalModelOptions {
  /** The tokens that one request and its reply may hold. By default up to 4,096 on a CPU and 16,384 on a GPU. */
  contextWindow?: number;
  /** By default a GPU is used where there is one. `false` keeps to the CPU, and a name insists on that kind. */
  gpu?: boolean | "metal" | "cuda" | "vulkan";
  /** By default, the cores available. */
  threads?: number;
  /** How many requests are decoded together, 1 by default. */
  parallel?: number;
  /** How many evaluated prompts are kept for reuse: by default twice `parallel`, and one more. Each takes the memory of a whole context. */
  sequences?: number;
}

export const LOCAL_MODEL_RULES: Rules<LocalModelOptions> = {
  contextWindow: is.positiveCount,
  gpu: either(is.flag, oneOf("metal", "cuda", "vulkan")),
  threads: is.positiveCount,
  parallel: [(value) => is.positiveCount[0](value) && Number(value) <= 16, "a whole number from 1 to 16"],
  sequences: [(value) => is.positiveCount[0](value) && Number(value) <= 64, "a whole number from 1 to 64"],
};
