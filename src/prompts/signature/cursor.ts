import { TreadleError } from "../../core/errors.ts";

const MAX_SIGNATURE_LENGTH = 100_000;
const SHOWN_BEFORE = 60;

/** Reads a text piece by piece, and points at the place of a mistake in it. */
export class Cursor {
  readonly #text: string;
  readonly #subject: string;
  #at = 0;

  /** `subject` starts the sentence of an error. */
  constructor(text: string, subject: string) {
    if (text.length > MAX_SIGNATURE_LENGTH)
      throw invalidSignature(`${subject} is over the limit of 100,000 characters.`);
    this.#text = text;
    this.#subject = subject;
  }

  /** Where the next piece starts. */
  get place(): number {
    while (/\s/.test(this.#text[this.#at] ?? "")) this.#at++;
    return this.#at;
  }

  get ended(): boolean {
    return this.place === this.#text.length;
  }

  /** The next piece, if it is this text or matches this sticky pattern. */
  peek(piece: string | RegExp): string | undefined {
    if (typeof piece === "string") return this.#text.startsWith(piece, this.place) ? piece : undefined;
    piece.lastIndex = this.place;
    return piece.exec(this.#text)?.[0];
  }

  take(piece: string | RegExp): string | undefined {
    const taken = this.peek(piece);
    this.#at += taken?.length ?? 0;
    return taken;
  }

  expect(piece: string | RegExp, advice: string): string {
    return this.take(piece) ?? this.fail(advice);
  }

  fail(advice: string, place = this.place): never {
    const from = Math.max(0, place - SHOWN_BEFORE);
    const lead = from > 0 ? "…" : "";
    const shown = this.#text.slice(from, place + 40).replace(/\s/g, " ");
    const caret = `${" ".repeat(lead.length + place - from)}^`;
    throw invalidSignature(`${this.#subject} has a mistake:\n  ${lead}${shown}\n  ${caret}\n${advice}`);
  }
}

export function invalidSignature(message: string): TreadleError {
  return new TreadleError("invalid_signature", message);
}
