// Stands between every solver and Ollama, and counts requests, tokens and time in the same way for all.
// At temperature 0 a prompt has one reply, so each is computed once. A repeat is charged what the first one cost.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import http from "node:http";
import { join } from "node:path";
import { json, text } from "node:stream/consumers";

const post = (url, body) =>
  new Promise((resolve, reject) => {
    const read = async (response) => ({ status: response.statusCode, body: await text(response) });
    http
      .request(url, { method: "POST" }, (response) => resolve(read(response)))
      .on("error", reject)
      .end(JSON.stringify(body));
  });

/** Shares the server's time equally among the requests that are in flight. */
function meter(seconds) {
  const open = new Set();
  let last = seconds();
  function share() {
    const now = seconds();
    for (const request of open) request.seconds += (now - last) / open.size;
    last = now;
  }
  return async (send) => {
    const request = { seconds: 0 };
    share();
    open.add(request);
    const reply = await send();
    share();
    open.delete(request);
    return { ...reply, ...request };
  };
}

const NO_PART_OF_A_GRAMMAR = ["$schema", "title"];

/** All that decides a reply: the prompt as Ollama renders it, the grammar, the tools to parse, and the sampling. */
function keyOf(path, request, prompt) {
  const schema = request.format ?? request.response_format?.json_schema?.schema ?? request.response_format;
  const grammar = JSON.stringify(schema, (key, value) =>
    NO_PART_OF_A_GRAMMAR.includes(key) && typeof value === "string" ? undefined : value,
  );
  const { temperature, top_p, max_tokens, max_completion_tokens, stop, options, tools = [] } = request;
  const sampling = [temperature, top_p ?? 1, max_tokens ?? max_completion_tokens, stop, options];
  return createHash("sha256")
    .update(JSON.stringify([path, prompt, grammar, tools.length, sampling]))
    .digest("hex");
}

export async function startRelay(ollama, cache) {
  const folder = join(cache, "replies");
  mkdirSync(folder, { recursive: true });
  const timed = meter(ollama.seconds);
  const accounts = [];

  async function answer(path, request, account) {
    const url = ollama.url + path;
    if (!path.includes("/chat")) return post(url, request);
    const rendered = await post(url, { ...request, _debug_render_only: true });
    if (rendered.status !== 200) return rendered;
    const prompt = JSON.parse(rendered.body)._debug_info.rendered_template;
    const file = join(folder, keyOf(path, request, prompt));
    const known = existsSync(file);
    const reply = known ? JSON.parse(readFileSync(file, "utf8")) : await timed(() => post(url, request));
    if (reply.status !== 200) return reply;
    if (!known) writeFileSync(file, JSON.stringify(reply));

    const { usage, prompt_eval_count, eval_count, message, choices } = JSON.parse(reply.body);
    account.inputTokens += usage?.prompt_tokens ?? prompt_eval_count;
    account.outputTokens += usage?.completion_tokens ?? eval_count;
    account.seconds += reply.seconds;
    account.exchanges.push({ prompt, reply: message ?? choices[0].message });
    return reply;
  }

  const server = http.createServer({ requestTimeout: 0 }, async (request, response) => {
    const [, number, path] = /^\/(\d+)(.*)/.exec(request.url);
    const { status, body } = await answer(path, await json(request), accounts[number]);
    response.writeHead(status, { "content-type": "application/json" }).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  /** An address for one run, and what has been spent through it. */
  return () => {
    const account = { inputTokens: 0, outputTokens: 0, seconds: 0, exchanges: [] };
    return { account, url: `http://127.0.0.1:${server.address().port}/${accounts.push(account) - 1}` };
  };
}
