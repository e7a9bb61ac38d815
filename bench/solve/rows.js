// Which rows serve what. Prompts are studied on the odd rows; figures come from the even ones.
const ROWS = { chains: 32, office: 30, tickets: 20, gsm8k: 20, bfcl: 20 };

function spread(rows, count) {
  const length = Math.min(count, rows.length);
  return Array.from({ length }, (_, nth) => rows[Math.floor((nth * rows.length) / length)]);
}

/** Fewer rows than usual are some of the usual ones, so that set-ups can be compared on them. */
export function rowsOf(task, problems, { study = false, count = ROWS[task] } = {}) {
  const half = [...problems.keys()].filter((row) => row % 2 === Number(study));
  return spread(spread(half, Math.max(count, ROWS[task])), count);
}
