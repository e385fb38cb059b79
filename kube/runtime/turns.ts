/** An urgent key goes ahead of every normal key of its own group, and of other groups' backlogs. */
export type Priority = "urgent" | "normal";

/** A set that gives up its oldest member in constant time. */
class Fifo<T> extends Set<T> {
  /** A fresh iterator would step over every slot that earlier members have left empty. */
  readonly #oldest = this.values();

  shift(): T | undefined {
    // An iterator that has once run out stays so.
    if (this.size === 0) return undefined;
    const member = this.#oldest.next().value as T;
    this.delete(member);
    return member;
  }
}

/** Keys by descending rank, and within a rank the oldest first. There are few ranks, and mostly only 0. */
class Line {
  readonly #plain = new Fifo<string>();
  #ranked: Map<number, Fifo<string>> | undefined;
  size = 0;

  has(key: string): boolean {
    return this.#plain.has(key) || Boolean(this.#ranked?.values().some((keys) => keys.has(key)));
  }

  /** A key keeps its place unless its rank has changed. */
  add(key: string, rank: number): void {
    const keys = rank === 0 ? this.#plain : (this.#ranked?.get(rank) ?? new Fifo<string>());
    if (keys.has(key)) return;
    this.delete(key);
    keys.add(key);
    this.size++;
    if (rank !== 0) this.#ranked = (this.#ranked ?? new Map()).set(rank, keys);
  }

  delete(key: string): boolean {
    const found = this.#plain.delete(key) || Boolean(this.#ranked?.values().some((keys) => keys.delete(key)));
    if (found) this.size--;
    return found;
  }

  /** The line must not be empty. */
  shift(): string {
    let [best, first] = [this.#plain.size > 0 ? 0 : -Infinity, this.#plain];
    for (const [rank, keys] of this.#ranked ?? []) {
      if (keys.size === 0) this.#ranked?.delete(rank);
      else if (rank > best) [best, first] = [rank, keys];
    }
    this.size--;
    return first.shift() as string;
  }
}

interface Group extends Record<Priority, Line> {
  readonly name: string;
  /** How many of its keys are being served. */
  serving: number;
}

/**
 * The order in which waiting keys are served. Groups with urgent keys take turns, and so do the other groups. While
 * both sorts wait, they alternate: an urgent key never waits for a backlog, and a backlog of urgent keys holds up only
 * its own group. A group that has its whole `share` of keys being served stands aside until one is `done`. A key's
 * rank counts only within its group. No operation takes longer for more keys.
 */
export class Turns {
  readonly #share: number | undefined;
  readonly #groups = new Map<string, Group>();
  readonly #keys = new Map<string, Group>();
  /** Kept only where there is a share. */
  readonly #serving = new Map<string, Group>();
  /** Each group stands in the line of its best key. */
  readonly #lines: Record<Priority, Fifo<Group>> = { urgent: new Fifo(), normal: new Fifo() };
  #lastServed: Priority = "normal";

  constructor(share?: number) {
    this.#share = share;
  }

  get size(): number {
    return this.#keys.size;
  }

  has(key: string): boolean {
    return this.#keys.has(key);
  }

  /** A key that waits already keeps its group, and its place unless it becomes urgent or changes its rank. */
  add(key: string, priority: Priority, name = "", rank = 0): void {
    const group = this.#keys.get(key) ??
      this.#groups.get(name) ?? { name, serving: 0, urgent: new Line(), normal: new Line() };
    if (group.urgent.has(key)) return;
    if (priority === "urgent") {
      group.normal.delete(key);
      this.#lines.normal.delete(group);
    }
    group[priority].add(key, rank);
    this.#groups.set(group.name, group);
    this.#keys.set(key, group);
    this.#lineUp(group);
  }

  shift(): string | undefined {
    const { urgent, normal } = this.#lines;
    const priority = urgent.size === 0 || (this.#lastServed === "urgent" && normal.size > 0) ? "normal" : "urgent";
    const group = this.#lines[priority].shift();
    if (!group) return undefined;
    const key = group[priority].shift();
    this.#lastServed = priority;
    this.#keys.delete(key);
    if (this.#share !== undefined) {
      group.serving++;
      this.#serving.set(key, group);
    }
    this.#lineUp(group);
    return key;
  }

  /** A key that `shift` gave has been served. */
  done(key: string): void {
    const group = this.#serving.get(key);
    if (!group) return;
    this.#serving.delete(key);
    group.serving--;
    this.#lineUp(group);
  }

  /** Takes a waiting key out. */
  delete(key: string): void {
    const group = this.#keys.get(key);
    if (!group) return;
    this.#keys.delete(key);
    for (const priority of ["urgent", "normal"] as const) {
      if (group[priority].delete(key) && group[priority].size === 0) this.#lines[priority].delete(group);
    }
    this.#lineUp(group);
  }

  #lineUp(group: Group): void {
    if (group.serving === this.#share) return;
    if (group.urgent.size > 0) this.#lines.urgent.add(group);
    else if (group.normal.size > 0) this.#lines.normal.add(group);
    else if (group.serving === 0) this.#groups.delete(group.name);
  }
}
