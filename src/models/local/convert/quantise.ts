/** The forms to which weights can be converted. */
export const QUANTISATIONS = ["Q8_0", "Q4_0", "F16"] as const;

export type Quantisation = (typeof QUANTISATIONS)[number];

/** How ggml stores a tensor: in blocks of `values` numbers that take `bytes` each. */
export interface Encoding {
  id: number;
  values: number;
  bytes: number;
  encode(values: Float32Array): Uint8Array;
}

const BLOCK = 32;

export const ENCODINGS: Record<Quantisation | "F32", Encoding> = {
  F32: { id: 0, values: 1, bytes: 4, encode: bytesOf },
  F16: { id: 1, values: 1, bytes: 2, encode: toF16 },
  Q4_0: { id: 2, values: BLOCK, bytes: 18, encode: toQ4 },
  Q8_0: { id: 8, values: BLOCK, bytes: 34, encode: toQ8 },
};

export function isQuantisation(name: string): name is Quantisation {
  return QUANTISATIONS.some((known) => known === name);
}

function bytesOf(values: ArrayBufferView): Uint8Array {
  return new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
}

function toF16(values: Float32Array): Uint8Array {
  const halves = new Uint16Array(values.length);
  for (let i = 0; i < values.length; i++) halves[i] = toHalf(values[i] as number);
  return bytesOf(halves);
}

/** Each block is a scale, then 32 signed bytes. */
function toQ8(values: Float32Array): Uint8Array {
  const out = Buffer.alloc((values.length / BLOCK) * 34);
  for (let start = 0, at = 0; start < values.length; start += BLOCK, at += 34) {
    const scale = Math.abs(extremeOf(values, start)) / 127;
    const inverse = scale === 0 ? 0 : 1 / scale;
    out.writeUInt16LE(toHalf(scale), at);
    // Adding 128.5 and cutting off rounds to the nearest, several times faster than Math.round.
    for (let i = 0; i < BLOCK; i++) out[at + 2 + i] = (((values[start + i] as number) * inverse + 128.5) | 0) - 128;
  }
  return out;
}

/** Each block is a scale, then 16 bytes: its first half in their low four bits and its second half in the high four. */
function toQ4(values: Float32Array): Uint8Array {
  const out = Buffer.alloc((values.length / BLOCK) * 18);
  for (let start = 0, at = 0; start < values.length; start += BLOCK, at += 18) {
    const scale = extremeOf(values, start) / -8;
    const inverse = scale === 0 ? 0 : 1 / scale;
    out.writeUInt16LE(toHalf(scale), at);
    for (let i = 0; i < 16; i++) {
      const low = Math.min(15, ((values[start + i] as number) * inverse + 8.5) | 0);
      const high = Math.min(15, ((values[start + 16 + i] as number) * inverse + 8.5) | 0);
      out[at + 2 + i] = low | (high << 4);
    }
  }
  return out;
}

/** The value of a block that is furthest from zero. */
function extremeOf(values: Float32Array, start: number): number {
  let extreme = 0;
  for (let i = start; i < start + BLOCK; i++) {
    if (Math.abs(values[i] as number) > Math.abs(extreme)) extreme = values[i] as number;
  }
  return extreme;
}

const single = new Float32Array(1);
const singleBits = new Uint32Array(single.buffer);

/** The bits of the nearest 16-bit float. */
export function toHalf(value: number): number {
  single[0] = value;
  const bits = singleBits[0] as number;
  const sign = (bits >>> 16) & 0x8000;
  const size = Math.abs(value);
  if (Number.isNaN(value)) return 0x7e00;
  if (size >= 65520) return sign | 0x7c00;
  if (size < 2 ** -14) return sign | Math.round(size * 2 ** 24);
  const rebased = (bits & 0x7fffffff) - ((127 - 15) << 23);
  return sign | ((rebased + 0xfff + ((rebased >>> 13) & 1)) >>> 13);
}

export function fromHalf(bits: number): number {
  const sign = bits & 0x8000 ? -1 : 1;
  const exponent = (bits >>> 10) & 31;
  const fraction = bits & 1023;
  if (exponent === 31) return fraction === 0 ? sign * Number.POSITIVE_INFINITY : Number.NaN;
  return sign * (exponent === 0 ? fraction * 2 ** -24 : (1024 + fraction) * 2 ** (exponent - 25));
}
