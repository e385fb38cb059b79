const FIRST_POD_HOST = 256;
const LAST_POD_HOST = 65_534;

/** Hands out the addresses of a /16: its first 256 to nodes, the rest to pods. */
export class AddressPool {
  readonly #prefix: string;
  readonly #byPod = new Map<string, string>();
  readonly #taken = new Set<string>();
  #lastHost = FIRST_POD_HOST;

  constructor(range: string) {
    const prefix = range.match(/^(\d{1,3}\.\d{1,3})\.0\.0\/16$/)?.[1];
    if (prefix === undefined) throw new Error(`"${range}" is not an IPv4 /16, such as 10.161.0.0/16`);
    this.#prefix = prefix;
  }

  nodeAddress(ordinal: number): string {
    return this.#address(ordinal);
  }

  /** The pod's address, the same on every call. A released one is reused as late as possible. */
  assign(uid: string): string {
    const known = this.#byPod.get(uid);
    if (known !== undefined) return known;
    for (let tried = FIRST_POD_HOST; tried <= LAST_POD_HOST; tried++) {
      this.#lastHost = this.#lastHost === LAST_POD_HOST ? FIRST_POD_HOST : this.#lastHost + 1;
      const address = this.#address(this.#lastHost);
      if (this.#taken.has(address)) continue;
      this.#take(uid, address);
      return address;
    }
    throw new Error(`${this.#prefix}.0.0/16 has no address left`);
  }

  release(uid: string): void {
    this.#taken.delete(this.#byPod.get(uid) ?? "");
    this.#byPod.delete(uid);
  }

  /** Starts over from the addresses that pods are seen to have, by UID. */
  reset(inUse: Iterable<readonly [string, string]>): void {
    this.#byPod.clear();
    this.#taken.clear();
    for (const [uid, address] of inUse) this.#take(uid, address);
  }

  #take(uid: string, address: string): void {
    this.#byPod.set(uid, address);
    this.#taken.add(address);
  }

  #address(host: number): string {
    return `${this.#prefix}.${host >> 8}.${host & 255}`;
  }
}
