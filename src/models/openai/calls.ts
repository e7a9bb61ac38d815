import { isObject, type JsonObject } from "../../core/json.ts";
import { parseExactJson } from "../../replies/numbers.ts";
import { MAX_CALLS } from "../../replies/problems.ts";

/** A call, or a streamed piece of one. */
export interface WireCall {
  index?: number | null;
  id?: string | null;
  function?: { name?: string | null; arguments?: unknown } | null;
  extra_content?: JsonObject;
}

/** A call as far as it has arrived. */
export interface OpenCall {
  index: number | undefined;
  id: string;
  name: string;
  arguments: string;
  extra: JsonObject | undefined;
}

export function openCall(wire: WireCall | null): OpenCall {
  const args = wire?.function?.arguments ?? "";
  return {
    index: wire?.index ?? undefined,
    id: String(wire?.id ?? ""),
    name: String(wire?.function?.name ?? ""),
    arguments: typeof args === "string" ? args : JSON.stringify(args),
    extra: wire?.extra_content ?? undefined,
  };
}

/**
 * Adds a streamed piece to its call. Servers share one index between calls or give none, and blank, repeat or change
 * the id, so neither says alone where a piece belongs.
 */
export function joinPiece(calls: OpenCall[], piece: OpenCall, isOffered: (name: string) => boolean): void {
  if (areTooMany(calls)) return;
  const call = candidateFor(calls, piece);
  if (!call || startsAnother(call, piece, isOffered)) return void calls.push(piece);
  call.id ||= piece.id;
  call.extra ??= piece.extra;
  if (piece.name !== call.name) call.name += piece.name;
  // Some servers begin with "{}", and some end by sending the whole of the arguments again.
  const replaces = opens(piece) && (call.arguments === "{}" || (call.arguments === piece.arguments && isWhole(call)));
  call.arguments = replaces ? piece.arguments : call.arguments + piece.arguments;
}

/** A reply with too many calls is refused whole, so its further pieces need not be joined. */
export function areTooMany(calls: readonly OpenCall[]): boolean {
  return calls.length > MAX_CALLS;
}

function candidateFor(calls: readonly OpenCall[], piece: OpenCall): OpenCall | undefined {
  const atIndex = (call: OpenCall): boolean => piece.index === undefined || call.index === piece.index;
  const found =
    (piece.id && calls.findLast((call) => call.id === piece.id && atIndex(call))) || calls.findLast(atIndex);
  if (found || piece.name) return found;
  // A nameless piece at an unknown index goes on with the last call, unless it looks like a beginning.
  const last = calls.at(-1);
  if (!last || piece.arguments === "" || (piece.id && piece.id !== last.id)) return undefined;
  return last.arguments === "" || !opens(piece) ? last : undefined;
}

function startsAnother(call: OpenCall, piece: OpenCall, isOffered: (name: string) => boolean): boolean {
  if (!call.name) return false;
  const newId = piece.id !== "" && piece.id !== call.id;
  const couldBegin = piece.arguments === "" || opens(piece);
  if (!piece.name) return newId && couldBegin && isWhole(call);
  if (piece.name !== call.name) return newId || call.arguments !== "" || isOffered(call.name);
  if (newId) return couldBegin;
  const echo = piece.id !== "" && piece.arguments === call.arguments;
  return opens(piece) && !echo && call.arguments !== "{}" && isWhole(call);
}

function opens(piece: OpenCall): boolean {
  return piece.arguments.trimStart().startsWith("{");
}

function isWhole(call: OpenCall): boolean {
  return call.arguments.trimEnd().endsWith("}") && isObject(parseExactJson(call.arguments));
}
