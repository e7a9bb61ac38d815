// Which rows serve what. Prompts are studied and demos are tuned on the odd rows; figures come from the even ones.
export const ROWS_PER_TASK = 50;

export function rowsOf(problems, { study = false, count = ROWS_PER_TASK } = {}) {
  const half = [...problems.keys()].filter((row) => row % 2 === Number(study));
  const length = Math.min(count, half.length);
  return Array.from({ length }, (_, nth) => half[Math.floor((nth * half.length) / length)]);
}
