import { type Amounts, sumAmounts } from "../../../kube/kinds/requests.ts";
import { nameOfKey, splitIdentity } from "../../../kube/meta/objects.ts";
import { negated, type QuotaLedger } from "../../model/quota.ts";

/** A ledger in which plans are taken as carried out, so that the workloads of one `diff` compete for the same room. */
export class LedgerForecast implements QuotaLedger {
  readonly #now: QuotaLedger;
  readonly #charges = new Map<string, Amounts>();
  /** By namespace. */
  readonly #growth = new Map<string, Amounts>();

  constructor(now: QuotaLedger) {
    this.#now = now;
  }

  assume(identity: string, charge: Amounts): void {
    const { namespace = "" } = nameOfKey(splitIdentity(identity).key);
    const before = this.#growth.get(namespace) ?? new Map();
    this.#growth.set(namespace, sumAmounts([before, charge, negated(this.chargeOf(identity))]));
    this.#charges.set(identity, charge);
  }

  quotasIn(namespace: string): ReturnType<QuotaLedger["quotasIn"]> {
    return this.#now.quotasIn(namespace);
  }

  usedIn(namespace: string): Amounts {
    return sumAmounts([this.#now.usedIn(namespace), this.#growth.get(namespace) ?? new Map()]);
  }

  chargeOf(identity: string): Amounts {
    return this.#charges.get(identity) ?? this.#now.chargeOf(identity);
  }
}
