// One script in QuickJS. This runs in the worker.
import variant from "@jitl/quickjs-wasmfile-release-sync";
import {
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSContext,
  type QuickJSHandle,
  type QuickJSSyncVariant,
} from "quickjs-emscripten-core";
import { transform } from "sucrase";
import { counted, head } from "../../../core/text.ts";
import { PRELUDE } from "./prelude.ts";
import {
  type CallResult,
  MAX_ARGUMENTS_LENGTH,
  MAX_EXCHANGED_LENGTH,
  MAX_LOG_LENGTH,
  outOfMemory,
  outOfTime,
  overLimit,
  type Reply,
  type Script,
} from "./protocol.ts";

/** Node has it, and TypeScript declares it only for browsers. */
declare const WebAssembly: { Memory: new (pages: { initial: number; maximum: number }) => { grow(): number } };

const PAGE_BYTES = 65_536;
const STACK_BYTES = 512 * 1024;
const JOBS_AT_ONCE = 100;
/** Flags of QuickJS's JS_Eval. The second allows `await` outside a function. */
const [EVAL_COMPILE_ONLY, EVAL_ASYNC] = [1 << 5, 1 << 7];
const FILE_NAME = "script.js";
const NAMESPACE = /(?<!declare )\b(?:namespace|module)\s+[\p{ID_Continue}$.]+\s*(?:\{|$)/u;
const LINE_IN_STACK = /script\.js:(\d+)/;

export class Vm {
  readonly #script: Script;
  #context!: QuickJSContext;
  /** What the prelude returned. */
  #control: QuickJSHandle | undefined;
  #reply: Reply = { calls: [], logs: "", spentMs: 0 };
  #deadline = Infinity;
  #calls = 0;
  #given = 0;
  #exchanged = 0;
  #logged = 0;

  private constructor(script: Script) {
    this.#script = script;
  }

  /** Each script has an instance of its own, so nothing is left of the one before, and nothing has to be freed. */
  static async create(script: Script, wasmModule: object): Promise<Vm> {
    const vm = new Vm(script);
    // QuickJS's own limit on memory does not hold. A page costs nothing until it is used, so all are there from the
    // start, and to ask for more is to have run out.
    const pages = Math.floor(script.limits.maxMemoryBytes / PAGE_BYTES);
    const wasmMemory = new WebAssembly.Memory({ initial: pages, maximum: pages });
    wasmMemory.grow = () => {
      vm.#fail(outOfMemory(script.limits));
      throw new RangeError("The memory is full.");
    };
    const base = variant as unknown as QuickJSSyncVariant;
    const module = await newQuickJSWASMModuleFromVariant(newVariant(base, { wasmModule, wasmMemory }));
    const runtime = module.newRuntime({ maxStackSizeBytes: STACK_BYTES, interruptHandler: () => vm.#isOver() });
    vm.#context = runtime.newContext();
    return vm;
  }

  /** Starts the script if that is still to do, and gives it these results one by one. */
  advance(results: readonly CallResult[]): Reply {
    const { spentMs } = this.#reply;
    const began = performance.now();
    this.#reply = { calls: [], logs: "", spentMs };
    this.#deadline = began + this.#script.limits.timeoutMs - spentMs;
    try {
      if (!this.#control) this.#start();
      for (const result of results) if (!this.#isOver()) this.#settle(result);
    } catch (error) {
      // The thread's own stack has overflowed, or QuickJS has aborted.
      this.#fail(error instanceof RangeError ? overLimit("Its recursion is too deep.") : scriptError(String(error)));
    }
    this.#reply.spentMs += performance.now() - began;
    return this.#reply;
  }

  #start(): void {
    const context = this.#context;
    const { code, toolNames, seed, startedAt } = this.#script;
    setClock(startedAt);
    const tell = context.newFunction("tell", (...texts) =>
      this.#onMessage(texts.map((text) => context.getString(text))),
    );
    const prelude = context.evalCode(PRELUDE, "prelude.js").unwrap();
    const settings = context.newString(JSON.stringify({ toolNames, seed }));
    this.#control = context.callFunction(prelude, context.undefined, tell, settings).unwrap();

    let javaScript: string;
    try {
      // This moves no line.
      javaScript = transform(code, {
        transforms: ["typescript"],
        disableESTransforms: true,
        keepUnusedImports: true,
      }).code;
    } catch (error) {
      const { message, loc } = error as Error & { loc?: { line: number } };
      this.#fail({ ...scriptError(`SyntaxError: ${message.replace(/ \(\d+:\d+\)$/, "")}`), line: loc?.line });
      return;
    }
    const line = lineOfNamespace(code, javaScript);
    if (line !== undefined) {
      this.#fail({ ...scriptError("SyntaxError: A namespace is not supported. Use an object."), line });
      return;
    }
    // Code with no `return` often ends in a promise, as `main();` does. It is run as a global script, whose last value
    // can be awaited. With a `return` it does not compile as one, and becomes a function's body.
    const isGlobal = !context.evalCode(javaScript, FILE_NAME, EVAL_ASYNC | EVAL_COMPILE_ONLY).error;
    const running = isGlobal
      ? context.evalCode(javaScript, FILE_NAME, EVAL_ASYNC)
      : context.evalCode(`(async function () {${javaScript}\n})()`, FILE_NAME, { type: "global" });
    if (running.error) this.#failWith(running.error);
    else this.#callPrelude("follow", [running.value, context.newNumber(Number(isGlobal))]);
  }

  #settle({ call, at, failed, json }: CallResult): void {
    const context = this.#context;
    if (!this.#exchange(json.length)) return;
    this.#given++;
    setClock(Math.max(at, Date.now()));
    this.#callPrelude("settle", [context.newNumber(call), context.newNumber(Number(failed)), context.newString(json)]);
  }

  /** Also runs all that the call sets off, so that the script is at rest before it gets its next result. */
  #callPrelude(method: "follow" | "settle", args: QuickJSHandle[]): void {
    const { runtime } = this.#context;
    if (this.#isOver()) return;
    const called = this.#context.callMethod(this.#control as QuickJSHandle, method, args);
    for (const arg of args) arg.dispose();
    if (called.error) this.#failWith(called.error);
    else called.dispose();
    while (!this.#isOver() && runtime.hasPendingJob()) {
      const { error } = runtime.executePendingJobs(JOBS_AT_ONCE);
      if (error) this.#failWith(error);
    }
  }

  #onMessage([kind, first = "", second = ""]: string[]): QuickJSHandle | undefined {
    if (this.#reply.failure) return undefined;
    if (kind === "call") return this.#context.newNumber(this.#call(JSON.parse(first), second));
    if (kind === "log") this.#log(JSON.parse(first));
    else if (kind === "raced") this.#raced(Number(first));
    else if (kind === "returned") this.#return(first);
    else this.#threw(...(JSON.parse(first) as [string, string]));
    return undefined;
  }

  #call(name: string, json: string): number {
    const { maxCalls } = this.#script.limits;
    if (this.#calls === maxCalls) this.#fail(overLimit(`It went past its limit of ${counted(maxCalls, "call")}.`));
    else if (name.length + json.length > MAX_ARGUMENTS_LENGTH)
      this.#fail(overLimit(`A call's arguments are over the limit of ${counted(MAX_ARGUMENTS_LENGTH, "character")}.`));
    else if (this.#exchange(name.length + json.length)) this.#reply.calls.push({ name, json });
    return this.#calls++;
  }

  #raced(call: number): void {
    this.#reply.raced ??= [];
    this.#reply.raced.push(call);
  }

  #exchange(length: number): boolean {
    this.#exchanged += length;
    if (this.#exchanged <= MAX_EXCHANGED_LENGTH) return true;
    const limit = counted(MAX_EXCHANGED_LENGTH, "character");
    this.#fail(overLimit(`The arguments and results of its calls are over the limit of ${limit} in all.`));
    return false;
  }

  #log(line: string): void {
    const room = MAX_LOG_LENGTH - this.#logged;
    if (room < 0) return;
    this.#logged += line.length + 1;
    const cut = `${head(line, room)}\n[The rest is over the limit of ${counted(MAX_LOG_LENGTH, "character")}.]`;
    this.#reply.logs += `${line.length < room ? line : cut}\n`;
  }

  #return(json: string): void {
    const { maxOutputLength } = this.#script.limits;
    if (json.length <= maxOutputLength) this.#reply.returned = { json: json || undefined, after: this.#given };
    else {
      const [length, limit] = [counted(json.length, "character"), counted(maxOutputLength, "character")];
      this.#fail(overLimit(`It returned ${length}, and the limit is ${limit}. Return only what you need.`));
    }
  }

  #threw(text: string, stack: string): void {
    const line = LINE_IN_STACK.exec(stack)?.[1];
    this.#fail({ ...scriptError(text), line: line === undefined ? undefined : Number(line) });
  }

  #failWith(error: QuickJSHandle): void {
    if (this.#reply.failure) return;
    const thrown = this.#context.dump(error);
    this.#threw(thrown?.message ? `${thrown.name}: ${thrown.message}` : String(thrown), String(thrown?.stack));
  }

  /** The first failure stands, so a script cannot catch a limit and go on. */
  #fail(failure: Reply["failure"]): void {
    this.#reply.failure ??= failure;
  }

  #isOver(): boolean {
    if (performance.now() > this.#deadline) this.#fail(outOfTime(this.#script.limits));
    return this.#reply.failure !== undefined;
  }
}

/** Sucrase strips a namespace as if it were a type, with the code in it. Such words in a string or a comment stay. */
function lineOfNamespace(code: string, stripped: string): number | undefined {
  const kept = stripped.split("\n");
  const index = code.split("\n").findIndex((line, at) => NAMESPACE.test(line) && !NAMESPACE.test(kept[at] ?? ""));
  return index < 0 ? undefined : index + 1;
}

function scriptError(message: string): { code: string; message: string } {
  return { code: "script_error", message };
}

/** QuickJS takes the time and its zone from this thread's `Date`. A replay on another machine has to see the same. */
function setClock(time: number): void {
  Date.now = () => time;
  Date.prototype.getTimezoneOffset = () => 0;
}
