import { status } from "@grpc/grpc-js";
import { Refusal } from "../../server/refusal.ts";

/** Bounds the open watches, and keeps one user from taking them all. */
export class Seats {
  readonly #taken = new Set<{ readonly username: string }>();
  readonly #inAll: number;
  readonly #aUser: number;

  constructor(inAll: number, aUser: number) {
    this.#inAll = inAll;
    this.#aUser = aUser;
  }

  /** Returns what gives the seat back. */
  take(username: string): () => void {
    if ([...this.#taken].filter((seat) => seat.username === username).length >= this.#aUser) {
      throw new Refusal(status.RESOURCE_EXHAUSTED, `user "${username}" has ${this.#aUser} watches open already`);
    }
    if (this.#taken.size >= this.#inAll) {
      throw new Refusal(status.RESOURCE_EXHAUSTED, `this hub replica has ${this.#inAll} watches open already`);
    }
    const seat = { username };
    this.#taken.add(seat);
    return () => this.#taken.delete(seat);
  }
}
