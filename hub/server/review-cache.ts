import { hash } from "node:crypto";

/** Recent answers. Those who ask at once share one request, a failure is not kept, and neither is a question's text. */
export class ReviewCache<T> {
  readonly #entries = new Map<string, { readonly untilMs: number; readonly answer: Promise<T> }>();
  readonly #lifeMs: number;
  readonly #capacity: number;

  constructor(lifeMs: number, capacity: number) {
    this.#lifeMs = lifeMs;
    this.#capacity = capacity;
  }

  get(question: string, ask: () => Promise<T>): Promise<T> {
    const key = hash("sha256", question, "base64");
    const now = performance.now();
    // All live equally long, so the oldest come first.
    for (const [each, { untilMs }] of this.#entries) {
      if (untilMs > now) break;
      this.#entries.delete(each);
    }
    const held = this.#entries.get(key);
    if (held) return held.answer;
    const [oldest] = this.#entries.keys();
    if (oldest && this.#entries.size >= this.#capacity) this.#entries.delete(oldest);
    const answer = ask();
    this.#entries.set(key, { untilMs: now + this.#lifeMs, answer });
    answer.catch(() => this.#entries.delete(key));
    return answer;
  }
}
