import type { Encoding } from "./quantise.ts";
import { countOf } from "./safetensors.ts";

/** A metadata value. Numbers name their type, since llama.cpp insists on it. */
export type Value =
  | string
  | boolean
  | { uint: number }
  | { float: number }
  | { strings: string[] }
  | { ints: number[] }
  | { floats: number[] };

/** Entries that are undefined are left out. */
export type Metadata = Record<string, Value | undefined>;

export interface TensorInfo {
  name: string;
  /** Outermost first, as in safetensors. */
  shape: number[];
  encoding: Encoding;
}

const VERSION = 3;
const ALIGNMENT = 32;
const TYPE = { uint: 4, int: 5, float: 6, boolean: 7, string: 8, array: 9 };

/** All of a GGUF file that comes before the tensors' values, which follow in order, each with its `padding`. */
export function ggufHeader(metadata: Metadata, tensors: readonly TensorInfo[]): Buffer {
  const entries = Object.entries(metadata).flatMap(([key, value]) =>
    value === undefined ? [] : [Buffer.concat([string(key), ...typed(value)])],
  );
  const parts = [Buffer.from("GGUF"), uint32(VERSION), uint64(tensors.length), uint64(entries.length), ...entries];
  let offset = 0;
  for (const tensor of tensors) {
    const { name, shape, encoding } = tensor;
    parts.push(string(name), uint32(shape.length), ...shape.toReversed().map(uint64));
    parts.push(uint32(encoding.id), uint64(offset));
    offset += byteSizeOf(tensor) + padding(byteSizeOf(tensor)).length;
  }
  const header = Buffer.concat(parts);
  return Buffer.concat([header, padding(header.length)]);
}

export function byteSizeOf({ shape, encoding }: TensorInfo): number {
  return (countOf(shape) / encoding.values) * encoding.bytes;
}

export function padding(size: number): Buffer {
  return Buffer.alloc((ALIGNMENT - (size % ALIGNMENT)) % ALIGNMENT);
}

function typed(value: Value): Buffer[] {
  if (typeof value === "string") return [uint32(TYPE.string), string(value)];
  if (typeof value === "boolean") return [uint32(TYPE.boolean), Buffer.of(Number(value))];
  if ("uint" in value) return [uint32(TYPE.uint), uint32(value.uint)];
  if ("float" in value) return [uint32(TYPE.float), Buffer.from(Float32Array.of(value.float).buffer)];
  if ("strings" in value) return array(TYPE.string, value.strings.length, Buffer.concat(value.strings.map(string)));
  if ("ints" in value) return array(TYPE.int, value.ints.length, Buffer.from(Int32Array.from(value.ints).buffer));
  return array(TYPE.float, value.floats.length, Buffer.from(Float32Array.from(value.floats).buffer));
}

function array(type: number, length: number, items: Buffer): Buffer[] {
  return [uint32(TYPE.array), uint32(type), uint64(length), items];
}

function string(text: string): Buffer {
  return Buffer.concat([uint64(Buffer.byteLength(text)), Buffer.from(text)]);
}

function uint32(value: number): Buffer {
  return Buffer.from(Uint32Array.of(value).buffer);
}

function uint64(value: number): Buffer {
  return Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
}
