/** As in LangChain. */
export declare const vectorStore: {
  asRetriever(): { invoke(query: string): Promise<{ pageContent: string; metadata: Record<string, unknown> }[]> };
};

/** As in Transformers.js. */
export declare function pipeline(
  task: "feature-extraction",
  model: string,
): Promise<(texts: string[], options: { pooling: "mean" }) => Promise<{ tolist(): number[][] }>>;
