export const DAY_MS = 86_400_000;

/** Node runs a timer that is set for longer than this at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** A later time is no `Date`, and a store may not be able to hold it. */
export const LAST_DATE = 8.64e15;

const NOW = Promise.resolve();

/**
 * Runs `guard` once the promises that are already settled have called back. Work that was done at once thus never pays
 * for the timer or the listener that would guard it.
 */
export function afterSettled(guard: () => void): void {
  NOW.then(guard);
}

/** Waits at most `ms` for some work. Resolves to whether it finished. */
export async function within(ms: number, work: Promise<unknown>): Promise<boolean> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<boolean>((resolve) => {
    timer = setTimeout(resolve, ms, false);
  });
  try {
    return await Promise.race([work.then(() => true), late]);
  } finally {
    clearTimeout(timer);
  }
}
