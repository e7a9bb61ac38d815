/** Node runs a timer that is set for longer than this at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;
