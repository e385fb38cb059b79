const UNITS = [
  ["d", 86_400],
  ["h", 3_600],
  ["m", 60],
] as const;

/** In the largest unit that fits twice: `119s`, `2m`, `47h`, `2d`. */
export function duration(seconds: number): string {
  const [unit, size] = UNITS.find(([, each]) => seconds >= 2 * each) ?? ["s", 1];
  return `${Math.floor(Math.max(seconds, 0) / size)}${unit}`;
}
