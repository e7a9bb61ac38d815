export type { Access } from "./caller.ts";
export { type FetchHandler, fetchHandler } from "./handler.ts";
export { nodeListener } from "./node.ts";
export type { HandlerOptions } from "./options.ts";
export { toUIMessageStream, type UIStreamOptions } from "./ui-stream.ts";
