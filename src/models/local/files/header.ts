import { open } from "node:fs/promises";

/** Several times the header of the largest vocabularies. */
const MAX_HEADER_BYTES = 64 << 20;
const [STRING, ARRAY] = [8, 9];
/** The bytes of a metadata value, by its type. */
const WIDTHS = [1, 1, 2, 2, 4, 4, 4, 1, undefined, undefined, 8, 8, 8];

/** Throws unless a GGUF file's header is whole. Given one that is not, node-llama-cpp reads on without end. */
export async function checkHeader(path: string): Promise<void> {
  const file = await open(path);
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(MAX_HEADER_BYTES)).finally(() => file.close());
  const header = buffer.subarray(0, bytesRead);
  let at = 0;

  function skip(bytes = Number.POSITIVE_INFINITY): number {
    at += bytes;
    if (at > header.length) throw new Error("its header is cut short or garbled");
    return at - bytes;
  }
  const uint32 = (): number => header.readUInt32LE(skip(4));
  const uint64 = (): number => Number(header.readBigUInt64LE(skip(8)));
  function skipValue(type: number): void {
    if (type !== ARRAY) return void skip(type === STRING ? uint64() : WIDTHS[type]);
    const itemType = uint32();
    for (let items = uint64(); items > 0; items--) skipValue(itemType);
  }

  skip(8);
  const [tensors, entries] = [uint64(), uint64()];
  for (let entry = 0; entry < entries; entry++) {
    skipValue(STRING);
    skipValue(uint32());
  }
  for (let tensor = 0; tensor < tensors; tensor++) {
    skipValue(STRING);
    skip(uint32() * 8 + 12);
  }
}
