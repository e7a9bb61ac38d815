import { MAX_LOG_LENGTH } from "./protocol.ts";

/**
 * Runs inside QuickJS before the script, and makes its globals. `tell` is the only way out, and takes only JSON text.
 * A script that tampers with what is used here can confuse nothing but itself.
 */
export const PRELUDE = `(tell, settings) => {
  const { parse, stringify } = JSON;
  let { toolNames, seed } = parse(settings);

  // JSON.stringify would lose these in silence.
  const asData = (_, value) => {
    if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value);
    if (typeof value !== "object" || value === null) return value;
    if (value instanceof Map) {
      if ([...value.keys()].every((key) => Object(key) !== key)) return Object.fromEntries(value);
      throw new TypeError("A Map whose keys are objects is not data. Use a list of its entries.");
    }
    if (value instanceof Error) return { name: value.name, message: value.message, code: value.code };
    if (value instanceof RegExp) return String(value);
    if (value instanceof Promise) throw new TypeError("A promise is not data. Await it, or use Promise.all on a list.");
    return !Array.isArray(value) && Symbol.iterator in value ? [...value] : value;
  };
  const asText = (value) => {
    try {
      return typeof value === "string" || value instanceof Error ? String(value) : (stringify(value, asData) ?? String(value));
    } catch {
      return String(value);
    }
  };
  const fail = (error) => tell("threw", stringify([asText(error).slice(0, 4000), String(error?.stack).slice(0, 4000)]));

  const pending = new Map();
  // Nothing tells which calls a promise depends on, so all that are pending while a race is undecided count as in it.
  const unraced = new Set();
  let races = 0;
  const noteRaced = () => {
    if (races === 0) return;
    for (const call of unraced) tell("raced", String(call));
    unraced.clear();
  };
  for (const method of ["race", "any"]) {
    const original = Promise[method];
    Promise[method] = function (entrants) {
      const race = original.call(this, entrants);
      const decided = () => void races--;
      races++;
      race.then(decided, decided);
      noteRaced();
      return race;
    };
  }

  const caller = (name) => (args = {}, ...more) => {
    const json = stringify(args, asData);
    if (json?.[0] !== "{" || more.some((extra) => extra !== undefined))
      throw new TypeError("tools." + name + " takes one object, which holds its arguments by name.");
    // It is made now, so that its stack has the line of the call.
    const error = new Error();
    const call = tell("call", stringify(name), json);
    unraced.add(call);
    noteRaced();
    return new Promise((resolve, reject) => pending.set(call, { resolve, reject, error }));
  };
  // An unknown name is a call too, since the host can best say what is wrong with it.
  globalThis.tools = new Proxy(Object.fromEntries(toolNames.map((name) => [name, caller(name)])), {
    get: (known, name) =>
      typeof name !== "string" || name in known || name === "then" || name === "toJSON" ? known[name] : caller(name),
  });

  const log = (...values) => void tell("log", stringify(values.map(asText).join(" ").slice(0, ${MAX_LOG_LENGTH})));
  globalThis.console = { log, info: log, warn: log, error: log, debug: log, table: log, dir: log };

  Math.random = () => {
    seed = (seed + 0x9e3779b9) | 0;
    let bits = Math.imul(seed ^ (seed >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  };

  // QuickJS reports no unhandled rejection, and this is where models most often leave one.
  const { forEach } = Array.prototype;
  Array.prototype.forEach = function (visit, self) {
    forEach.call(this, (item, index, list) => {
      const returned = visit.call(self, item, index, list);
      if (returned instanceof Promise) returned.catch(fail);
    });
  };

  return {
    follow(running, isGlobal) {
      const returned = isGlobal ? running.then(({ value }) => (value instanceof Promise ? value : undefined)) : running;
      returned.then((value) => tell("returned", stringify(value, asData) ?? "")).catch(fail);
    },
    settle(call, failed, json) {
      const { resolve, reject, error } = pending.get(call);
      pending.delete(call);
      unraced.delete(call);
      if (failed) reject(Object.assign(error, parse(json)));
      else resolve(parse(json));
    },
  };
}`;
