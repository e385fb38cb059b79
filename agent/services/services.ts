/**
 * This folder is the agent's part in services that span clusters. `exports.ts` watches exported Services and their
 * EndpointSlices, which the two senders report to the hub. Imports arrive as ordinary Works, and `imports.ts` adds what
 * only the member knows of them. `crds.ts` installs their kinds. This file wires the parts together.
 */

import { SERVICE_EXPORTS } from "../../kube/api/services.ts";
import type { ObjectRef } from "../../kube/meta/objects.ts";
import type { MemberContext } from "../apply/context.ts";
import { ServiceCrds } from "./crds.ts";
import { Exports } from "./exports.ts";
import { Imports } from "./imports.ts";

export class Services {
  readonly crds: ServiceCrds;
  readonly exports: Exports;
  readonly #imports: Imports;
  readonly #member: MemberContext;
  readonly #allowsExports: boolean;

  /** With `allowsExports`, a ServiceExport that is made in this cluster counts like one from the hub. */
  constructor(member: MemberContext, allowsExports = false) {
    this.#member = member;
    this.#allowsExports = allowsExports;
    this.crds = new ServiceCrds(member);
    this.exports = new Exports(member, allowsExports);
    this.#imports = new Imports(member);
  }

  async run(): Promise<void> {
    const { client, discovery, store } = this.#member;
    const touch = (ref: ObjectRef): void => {
      this.exports.touch(ref);
      this.#imports.touch(ref);
    };
    store.onObject = touch;
    for (const work of store.list()) work.inventory.forEach(touch);
    if (this.#allowsExports) {
      // Nobody could make the first export without the kind.
      const install = (): void => this.crds.need(SERVICE_EXPORTS);
      discovery.onChange(install, client.signal);
      install();
    }
    await Promise.all([this.crds.run(), this.exports.run(), this.#imports.run()]);
  }
}
