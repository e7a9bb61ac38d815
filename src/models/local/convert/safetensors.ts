import { type FileHandle, open } from "node:fs/promises";
import { TreadleError } from "../../../core/errors.ts";
import { isObject } from "../../../core/json.ts";
import { fromHalf } from "./quantise.ts";

/** A tensor in a safetensors file. */
export interface StoredTensor {
  name: string;
  shape: number[];
  path: string;
  type: keyof typeof WIDTHS;
  /** Where its values start in the file. */
  offset: number;
}

const WIDTHS = { F32: 4, F16: 2, BF16: 2 };
const MAX_HEADER_BYTES = 100_000_000;

export async function listTensors(path: string): Promise<StoredTensor[]> {
  const damaged = (): TreadleError =>
    new TreadleError("unsupported_model", `${path} is cut short, or is not a safetensors file. Download it again.`);
  const file = await open(path);
  try {
    const { size } = await file.stat();
    const length = size < 8 ? size : Number((await read(file, 0, 8)).readBigUInt64LE());
    if (length > Math.min(size - 8, MAX_HEADER_BYTES)) throw damaged();
    const header: unknown = JSON.parse((await read(file, 8, length)).toString());
    if (!isObject(header)) throw damaged();
    const { __metadata__, ...tensors } = header;
    return Object.entries(tensors).map(([name, entry]) => {
      if (!isObject(entry) || !Array.isArray(entry.shape) || !Array.isArray(entry.data_offsets)) throw damaged();
      const { dtype: type, shape } = entry;
      if (type !== "F32" && type !== "F16" && type !== "BF16") {
        const message = `${path} stores ${name} as ${type}. Only F32, F16 and BF16 can be converted: use a GGUF version.`;
        throw new TreadleError("unsupported_model", message);
      }
      const offset = 8 + length + entry.data_offsets[0];
      if (!(offset + countOf(shape) * WIDTHS[type] <= size)) throw damaged();
      return { name, shape, path, type, offset };
    });
  } catch (error) {
    throw error instanceof SyntaxError ? damaged() : error;
  } finally {
    await file.close();
  }
}

export function countOf(shape: readonly number[]): number {
  return shape.reduce((count, size) => count * size, 1);
}

/** A tensor's values, `step` at a time. */
export async function* valuesOf(tensor: StoredTensor, step: number): AsyncGenerator<Float32Array> {
  const width = WIDTHS[tensor.type];
  const count = countOf(tensor.shape);
  const file = await open(tensor.path);
  try {
    for (let start = 0; start < count; start += step) {
      const { buffer } = await read(file, tensor.offset + start * width, Math.min(step, count - start) * width);
      if (tensor.type === "F32") yield new Float32Array(buffer);
      else yield (tensor.type === "F16" ? widenHalves : widenBrainFloats)(new Uint16Array(buffer));
    }
  } finally {
    await file.close();
  }
}

let halves: Float32Array | undefined;

function widenHalves(stored: Uint16Array): Float32Array {
  halves ??= Float32Array.from({ length: 1 << 16 }, (_, bits) => fromHalf(bits));
  const values = new Float32Array(stored.length);
  for (let i = 0; i < stored.length; i++) values[i] = halves[stored[i] as number] as number;
  return values;
}

/** A BF16 is the upper half of an F32. */
function widenBrainFloats(stored: Uint16Array): Float32Array {
  const bits = new Uint32Array(stored.length);
  for (let i = 0; i < stored.length; i++) bits[i] = (stored[i] as number) << 16;
  return new Float32Array(bits.buffer);
}

async function read(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafeSlow(length), 0, length, position);
  if (bytesRead < length) throw new TreadleError("unsupported_model", "A safetensors file changed while it was read.");
  return buffer;
}
