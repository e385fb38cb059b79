const NUMBERS = new Intl.NumberFormat("en");

/** `1,000` */
export const formatCount = (count: number): string => NUMBERS.format(count);

/** `1 cluster`, `1,000 clusters` */
export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${formatCount(count)} ${count === 1 ? noun : plural}`;
}

/** For a toolbar: `40 clusters`, or `12 of 40 clusters` under a filter. */
export function shownOf(shown: number, total: number, noun: string): string {
  return `${shown === total ? "" : `${formatCount(shown)} of `}${counted(total, noun)}`;
}

/** `east, west and 3 more`. Give `total` where the names are only the first of them. */
export function listed(names: readonly string[], most = 3, total = names.length): string {
  const shown = names.slice(0, most);
  return shown.join(", ") + (total > shown.length ? ` and ${formatCount(total - shown.length)} more` : "");
}

/** `env=prod`, in the order of the keys. */
export function labelTexts(labels: Readonly<Record<string, string>>): string[] {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .sort();
}

/** Whether every word of the search is part of one of the texts, in any case. */
export function matchesSearch(search: string, texts: readonly (string | undefined)[]): boolean {
  const words = search.toLowerCase().match(/\S+/g);
  if (!words) return true;
  const all = texts.join("\n").toLowerCase();
  return words.every((word) => all.includes(word));
}

/** Orders as people do: `edge-2` comes before `edge-10`. */
export const compareNames: (a: string, b: string) => number = new Intl.Collator("en", { numeric: true }).compare;
