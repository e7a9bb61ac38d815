/** The longest reply that is read, in characters. */
export const MAX_REPLY_LENGTH = 16_000_000;

/** The most calls that one reply may make. */
export const MAX_CALLS = 1000;

export const TOO_LONG = `Your reply is over ${MAX_REPLY_LENGTH} characters long. Write a much shorter one.`;

export function badCall(name: string | undefined, reason: string): string {
  const call = name ? `Your call to ${name.slice(0, 128)}` : "Your tool call";
  return `${call} was not run, because ${reason}.`;
}

/** What to do about a call that could not be read. */
export function howToCall(protocol: "native" | "text"): string {
  return protocol === "native"
    ? "Make the call again, with its arguments as one complete JSON object."
    : 'Write "Action:" and the name of a tool, then on a new line "Action Input:" and one complete JSON object.';
}

/** What to do about a reply with neither a call nor an answer. */
export function howToGoOn(protocol: "native" | "text", hasTools: boolean): string {
  if (protocol === "native") return hasTools ? "Call a tool, or give your answer." : "Give your answer.";
  const answer = '"Final Answer:" and your answer.';
  return hasTools ? `Write "Action:" and "Action Input:" to use a tool, or ${answer}` : `Write ${answer}`;
}
