const DECIMAL = /^[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?$/;

/** The number that text spells, unless holding it would change more than a distant decimal place. */
export function exactNumber(text: string): number | undefined {
  if (text.length > 400 || !DECIMAL.test(text)) return undefined;
  const value = Number(text);
  if (!Number.isFinite(value)) return undefined;
  if (!Number.isInteger(value) || (text.length < 16 && !/e/i.test(text))) return value;
  return digitsOf(text) === digitsOf(String(value)) ? value : undefined;
}

function digitsOf(text: string): string {
  return text.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");
}

/** JSON text in which each whole number that parsing would round is a string of its digits. */
export function quoteLongIntegers(json: string): string {
  if (!/\d{16}/.test(json)) return json;
  let inString = false;
  return json.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') inString = !inString;
    return !inString && isLongInteger(token) ? `"${token}"` : token;
  });
}

/** The value of JSON text, with no whole number rounded, or undefined if the text is not JSON. */
export function parseExactJson(text: string): unknown {
  try {
    return JSON.parse(quoteLongIntegers(text));
  } catch {
    return undefined;
  }
}

export function isLongInteger(text: string): boolean {
  return /^-?[1-9]\d{15,399}$/.test(text) && !Number.isSafeInteger(Number(text));
}

const spellings = new WeakMap<object, Map<string | number, string>>();

/** Remembers how a number was written, so that `1.10` can become "1.10" where a schema wants a string. */
export function keepSpelling(holder: object, key: string | number, spelling: string): void {
  spellings.set(holder, (spellings.get(holder) ?? new Map()).set(key, spelling));
}

export function spellingOf(holder: object, key: string | number): string | undefined {
  return spellings.get(holder)?.get(key);
}
