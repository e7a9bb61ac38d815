// The tools and node types that the workflows may use. Each saved workflow names this module.
import { tool, type WorkflowOptions } from "treadle";
import { z } from "zod";

const countWords = tool({
  name: "count_words",
  description: "Counts the words of a text.",
  effect: "read",
  input: z.object({ text: z.string() }),
  run: ({ text }) => text.match(/\S+/g)?.length ?? 0,
});

export default { tools: [countWords], nodeTypes: [] } satisfies WorkflowOptions;
