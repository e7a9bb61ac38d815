import { quoteLongIntegers } from "../replies/numbers.ts";

/** What a person typed, read as JSON, or nothing if it is not JSON. A whole number too long to hold is a string of its digits. */
export function typedJson(text = ""): unknown {
  try {
    return JSON.parse(quoteLongIntegers(text));
  } catch {
    return undefined;
  }
}
