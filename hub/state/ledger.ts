import { type Binding, boundIdentity } from "../../kube/api/binding.ts";
import { isReady } from "../../kube/api/cluster.ts";
import type { FederatedResourceQuota } from "../../kube/api/quota.ts";
import { type Amounts, maxAmounts, sumAmounts } from "../../kube/kinds/requests.ts";
import { nameOfKey, splitIdentity } from "../../kube/meta/objects.ts";
import { byNamespace, type Indexer, latest } from "../../kube/runtime/cache.ts";
import { fits, negated, type QuotaClaim, type QuotaLedger, type Shortfall } from "../model/quota.ts";
import { templateOf, type WorkEntry } from "../model/work.ts";
import { storedCharge } from "../plan/quota/cost.ts";
import type { Catalog } from "./catalog.ts";
import type { Uses } from "./state.ts";

/** The charges of one namespace that has a quota. */
interface Account {
  used: Amounts;
  readonly charges: Map<string, Amounts>;
  /** The templates whose charges must be worked out again. */
  readonly stale: Set<string>;
}

const NOTHING: Amounts = new Map();

const namespaceOf = (identity: string): string => nameOfKey(splitIdentity(identity).key).namespace ?? "";
const byTemplateNamespace: Indexer<WorkEntry> = (work) => [templateOf(work) ?? []].flat().map(namespaceOf);
const byBoundNamespace: Indexer<Binding> = (binding) => [namespaceOf(boundIdentity(binding))];

/**
 * Adds up what each namespace with a quota is charged. The sums follow from the cached bindings and Works, so every
 * replica has them. Only the leader knows who waits, and the charges that it has planned but not yet stored.
 */
export class Ledger implements QuotaLedger {
  readonly #hub: Uses<"works" | "clusters">;
  readonly #catalog: Catalog;
  readonly #accounts = new Map<string, Account>();
  readonly #reserved = new Map<string, Amounts>();
  /** By namespace and template, the longest waiting first. */
  readonly #waiting = new Map<string, Map<string, readonly Shortfall[]>>();
  readonly #handlers = new Set<(namespace: string) => void>();

  constructor(hub: Uses<"works" | "clusters">, catalog: Catalog) {
    this.#hub = hub;
    this.#catalog = catalog;
    const { signal } = hub.client;
    hub.works.subscribe((after, before) => {
      for (const work of [after, before]) this.#touch(work && templateOf(work));
    }, signal);
    catalog.bindings.subscribe((after, before) => {
      for (const binding of this.#accounts.size > 0 ? [after, before] : [])
        this.#touch(binding && boundIdentity(binding));
    }, signal);
    hub.clusters.subscribe((after, before) => {
      if (isReady(after) !== isReady(before)) this.#forget([...this.#accounts.keys()]);
    }, signal);
    catalog.quotas.subscribe((after, before) => {
      if (!after) this.#forget([latest(after, before).metadata.namespace ?? ""]);
    }, signal);
  }

  quotasIn(namespace: string): FederatedResourceQuota[] {
    return this.#catalog.quotas.find(byNamespace, namespace);
  }

  usedIn(namespace: string): Amounts {
    return this.#account(namespace).used;
  }

  chargeOf(identity: string): Amounts {
    return this.#account(namespaceOf(identity)).charges.get(identity) ?? NOTHING;
  }

  /** Starts a leader's term. What an earlier one only remembered means nothing now. */
  open(term: AbortSignal): void {
    const clear = (): void => {
      this.#reserved.clear();
      this.#waiting.clear();
      this.#accounts.clear();
    };
    clear();
    term.addEventListener("abort", clear, { once: true });
  }

  /**
   * Takes the room that a plan has claimed. Call it before anything is awaited, or another plan finds the same room free.
   * A write that fails may yet take effect, so the room is kept until `release`.
   */
  reserve(identity: string, claim: QuotaClaim | undefined): void {
    this.#setWaiting(identity, claim?.shortfalls ?? []);
    if (!claim) return;
    this.#reserved.set(identity, maxAmounts([claim.charge, this.#reserved.get(identity) ?? NOTHING]));
    this.#touch(identity);
  }

  /** The binding holds the charge now. */
  release(identity: string): void {
    if (this.#reserved.delete(identity)) this.#touch(identity);
  }

  /** The template has gone. */
  drop(identity: string): void {
    this.#setWaiting(identity, []);
    this.release(identity);
  }

  /** How many templates wait for this quota. */
  waitingFor({ metadata }: FederatedResourceQuota): number {
    const all = [...(this.#waiting.get(metadata.namespace ?? "")?.values() ?? [])];
    return all.filter((shortfalls) => shortfalls.some(({ quota }) => quota === metadata.name)).length;
  }

  /** The templates that wait, and for which there is room now. */
  readyIn(namespace: string): string[] {
    return [...(this.#waiting.get(namespace) ?? [])].flatMap(([identity, shortfalls]) =>
      shortfalls.every((each) => fits(each, this.chargeOf(identity), this.usedIn(namespace))) ? identity : [],
    );
  }

  /** Calls the handler whenever a namespace's sums, or who waits in it, may have changed. */
  subscribe(handler: (namespace: string) => void, signal: AbortSignal): void {
    this.#handlers.add(handler);
    signal.addEventListener("abort", () => this.#handlers.delete(handler), { once: true });
  }

  #setWaiting(identity: string, shortfalls: readonly Shortfall[]): void {
    if (shortfalls.length === 0 && this.#waiting.size === 0) return;
    const namespace = namespaceOf(identity);
    const waiting = this.#waiting.get(namespace) ?? new Map<string, readonly Shortfall[]>();
    if (shortfalls.length > 0) waiting.set(identity, shortfalls);
    else if (!waiting.delete(identity)) return;
    if (waiting.size > 0) this.#waiting.set(namespace, waiting);
    else this.#waiting.delete(namespace);
    this.#announce(namespace);
  }

  #announce(namespace: string): void {
    for (const handler of this.#handlers) handler(namespace);
  }

  #touch(identity: string | undefined): void {
    if (!identity || this.#accounts.size === 0) return;
    const namespace = namespaceOf(identity);
    if (this.#accounts.get(namespace)?.stale.add(identity)) this.#announce(namespace);
  }

  #forget(namespaces: readonly string[]): void {
    for (const namespace of namespaces) if (this.#accounts.delete(namespace)) this.#announce(namespace);
  }

  /** An account is opened when it is first asked for, so a namespace without a quota costs nothing. */
  #account(namespace: string): Account {
    const account = this.#accounts.get(namespace) ?? {
      used: NOTHING,
      charges: new Map<string, Amounts>(),
      stale: new Set([
        ...this.#hub.works.find(byTemplateNamespace, namespace).flatMap((work) => templateOf(work) ?? []),
        ...this.#catalog.bindings.find(byBoundNamespace, namespace).map(boundIdentity),
        ...this.#reserved.keys().filter((identity) => namespaceOf(identity) === namespace),
      ]),
    };
    this.#accounts.set(namespace, account);
    for (const identity of account.stale) {
      const charge = maxAmounts([storedCharge(this.#catalog, identity), this.#reserved.get(identity) ?? NOTHING]);
      const used = sumAmounts([account.used, charge, negated(account.charges.get(identity) ?? NOTHING)]);
      account.used = new Map([...used].filter(([, millis]) => millis !== 0n));
      if (charge.size > 0) account.charges.set(identity, charge);
      else account.charges.delete(identity);
      account.stale.delete(identity);
    }
    return account;
  }
}
