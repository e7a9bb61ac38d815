// Stands between every solver and the server, and counts requests, tokens and time in the same way for all.
// At temperature 0 a request has one reply, so each is computed once. A repeat is charged what the first one cost.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import http from "node:http";
import { join } from "node:path";
import { json, text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const PATIENCE_MS = 240_000;

const send = (url, body) =>
  new Promise((resolve, reject) => {
    const read = async (response) => ({ status: response.statusCode, body: await text(response) });
    http
      .request(url, { method: body ? "POST" : "GET" }, (response) => resolve(read(response)))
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
  return async (work) => {
    const request = { seconds: 0 };
    share();
    open.add(request);
    const reply = await work();
    share();
    open.delete(request);
    return { ...reply, ...request };
  };
}

const OVER = { status: 400, body: '{"error": {"message": "The round that is judged is over."}}' };

export async function startRelay(upstream, folder) {
  mkdirSync(folder, { recursive: true });
  const timed = meter(upstream.seconds);
  const accounts = [];

  async function complete(url, request, account) {
    if (account.closed) return OVER;
    const file = join(folder, createHash("sha256").update(JSON.stringify(request)).digest("hex"));
    const known = existsSync(file);
    const reply = known
      ? JSON.parse(readFileSync(file, "utf8"))
      : await timed(() => send(url, { ...request, id_slot: account.slot }));
    if (reply.status !== 200) return reply;
    if (!known) writeFileSync(file, JSON.stringify(reply));

    const { usage, choices } = JSON.parse(reply.body);
    account.inputTokens += usage.prompt_tokens;
    account.outputTokens += usage.completion_tokens;
    account.seconds += reply.seconds;
    account.exchanges.push({ messages: request.messages, reply: choices[0].message, seconds: reply.seconds });
    return reply;
  }

  const server = http.createServer({ requestTimeout: 0 }, async (request, response) => {
    const [, number, path] = /^\/(\d+)(.*)/.exec(request.url);
    const url = upstream.url + path;
    const answer = request.method === "GET" ? send(url) : complete(url, await json(request), accounts[number]);
    // Headers go first, since Node's fetch waits only five minutes for them. A refusal comes at once.
    const early = await Promise.race([answer, sleep(PATIENCE_MS, undefined, { ref: false })]);
    response.writeHead(early?.status ?? 200, { "content-type": "application/json" });
    const keepAlive = setInterval(() => response.write(" "), PATIENCE_MS);
    if (!early) response.flushHeaders();
    response.end((await answer).body);
    clearInterval(keepAlive);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  /** An address for one run, whose requests go to one slot of the server, and what has been spent through it. */
  return (slot) => {
    const account = { slot, closed: false, inputTokens: 0, outputTokens: 0, seconds: 0, exchanges: [] };
    return { account, url: `http://127.0.0.1:${server.address().port}/${accounts.push(account) - 1}/v1` };
  };
}
