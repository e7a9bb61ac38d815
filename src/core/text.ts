/** The first `length` characters, without splitting a surrogate pair. */
export function head(text: string, length: number): string {
  const last = text.charCodeAt(length - 1);
  return text.slice(0, last >= 0xd800 && last <= 0xdbff ? length - 1 : length);
}

/** The text, with an ellipsis if it had to be shortened. */
export function clip(text: string, length: number): string {
  return text.length <= length ? text : `${head(text, length - 1)}…`;
}

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${String(count).replace(/(?<!\.\d*)\B(?=(\d{3})+\b)/g, ",")} ${count === 1 ? noun : plural}`;
}

/** Names for a message, with a long list cut short. */
export function listed(names: Iterable<string>, most = 40): string {
  const all = [...names];
  if (all.length === 0) return "none";
  return all.length <= most ? all.join(", ") : `${all.slice(0, most).join(", ")} and ${all.length - most} more`;
}
