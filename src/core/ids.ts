import { createHash, randomFillSync } from "node:crypto";
import { canonical } from "./json.ts";

const ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz";
const pool = new Uint8Array(2048);
let used = pool.length;

/** Random lower-case letters and digits, five bits to each. */
export function randomId(length: number): string {
  if (used + length > pool.length) {
    randomFillSync(pool);
    used = 0;
  }
  let id = "";
  for (let left = length; left > 0; left--) id += ALPHABET[(pool[used++] as number) & 31];
  return id;
}

/** 128 bits that stand for a JSON value, whatever the order of its keys. */
export function fingerprint(value: unknown): string {
  return createHash("sha256").update(canonical(value)).digest("hex").slice(0, 32);
}
