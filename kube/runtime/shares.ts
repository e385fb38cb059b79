/** Lets each group have only so many tasks under way, so that it cannot fill a line in which all groups wait. */
export class Shares {
  readonly #share: number;
  readonly #groups = new Map<string, { running: number; readonly waiting: (() => void)[] }>();

  constructor(share: number) {
    this.#share = share;
  }

  /** A group's tasks start in the order in which they came. */
  async run<T>(name: string, task: () => Promise<T>): Promise<T> {
    const group = this.#groups.get(name) ?? { running: 0, waiting: [] };
    this.#groups.set(name, group);
    if (group.running < this.#share) group.running++;
    else await new Promise<void>((resolve) => group.waiting.push(resolve));
    try {
      return await task();
    } finally {
      const next = group.waiting.shift();
      if (next) next();
      else if (--group.running === 0) this.#groups.delete(name);
    }
  }
}
