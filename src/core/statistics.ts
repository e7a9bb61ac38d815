/** How many standard errors a 95% interval reaches to each side, for a large sample. */
export const Z = 1.96;

const T = [12.71, 4.3, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23];

/** The same for a small sample: Student's t. */
export function studentT(degreesOfFreedom: number): number {
  return T[degreesOfFreedom - 1] ?? Z + 2.6 / degreesOfFreedom;
}
