// The least a tool loop can do: post, parse, validate, call. No error handling, no limits.
function fromSse(body) {
  const message = { role: "assistant", content: "" };
  for (const event of body.split("\n\n")) {
    if (!event.startsWith("data: {")) continue;
    const delta = JSON.parse(event.slice(6)).choices[0]?.delta;
    message.content += delta?.content ?? "";
    for (const { index, ...call } of delta?.tool_calls ?? []) {
      message.tool_calls ??= [];
      if (call.id) message.tool_calls[index] = call;
      else message.tool_calls[index].function.arguments += call.function.arguments;
    }
  }
  return message;
}

export const floor =
  (post) =>
  async ({ tools, baseURL, next, stream }) => {
    const byName = new Map(tools.map((t) => [t.name, t]));
    const specs = tools.map((t) => ({
      type: "function",
      function: { name: t.name, description: t.description, parameters: t.jsonSchema },
    }));
    async function ask(messages) {
      if (next) {
        const { text, calls } = next();
        return {
          content: text,
          tool_calls: calls?.map((c) => ({ id: c.id, function: { name: c.name, arguments: c.args } })),
        };
      }
      const body = await post(
        `${baseURL}/chat/completions`,
        JSON.stringify({ model: "mock", stream, tools: specs, messages }),
      );
      return stream ? fromSse(body) : JSON.parse(body).choices[0].message;
    }
    return {
      async run(prompt) {
        const messages = [
          { role: "system", content: "Use the tools." },
          { role: "user", content: prompt },
        ];
        for (;;) {
          const message = await ask(messages);
          if (!message.tool_calls) return message.content;
          messages.push(
            message,
            ...(await Promise.all(
              message.tool_calls.map(async ({ id, function: f }) => {
                const tool = byName.get(f.name);
                return {
                  role: "tool",
                  tool_call_id: id,
                  content: await tool.execute(tool.schema.parse(JSON.parse(f.arguments))),
                };
              }),
            )),
          );
        }
      },
    };
  };
