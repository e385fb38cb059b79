import type { Definition } from "../../kube/api/definitions.ts";
import type { Definitions } from "../../kube/kinds/definitions.ts";
import { parseJson } from "../../kube/meta/json.ts";
import { groupKind } from "../../kube/meta/objects.ts";
import { readableManifests } from "./content.ts";
import { definitionsRecord, kindOfRecord, type StoredWork } from "./record.ts";
import type { WorkStore } from "./store.ts";

type Store = Pick<WorkStore, "list" | "definitions" | "setDefinitions">;

function kindsIn(work: StoredWork): string[] {
  // An object whose kind the cluster does not serve yet is in no inventory.
  return [...work.inventory, ...(readableManifests(work) ?? [])].map(groupKind);
}

/** The rules and scripts that the hub has sent. They are stored, so that repair needs no hub, even after a restart. */
export class KeptDefinitions {
  readonly #store: Store;
  readonly #compiled: Pick<Definitions, "set">;

  /** Drops the definitions that no stored Work needs any more, and starts to compile the rest. */
  constructor(store: Store, compiled: Pick<Definitions, "set">) {
    this.#store = store;
    this.#compiled = compiled;
    const records = store.definitions();
    const needed = new Set(records.length > 0 ? store.list().flatMap(kindsIn) : []);
    for (const { name } of records) {
      const kind = kindOfRecord(name) ?? "";
      if (!needed.has(kind)) store.setDefinitions(kind, undefined);
    }
    this.#compile();
  }

  /** The hash of what is held, for each kind. */
  digest(): { kind: string; hash: string }[] {
    return this.#store.definitions().map(({ name, hash }) => ({ kind: kindOfRecord(name) ?? "", hash }));
  }

  /** Replaces one kind's definitions. An empty hash says that it has none. */
  take(kind: string, hash: string, json: string): void {
    this.#store.setDefinitions(kind, hash ? definitionsRecord(kind, hash, parseJson(json)) : undefined);
    this.#compile();
  }

  #compile(): void {
    const read = ({ specJson }: StoredWork): Definition[] =>
      parseJson<{ definitions: Definition[] }>(specJson).definitions;
    this.#compiled.set(this.#store.definitions().flatMap(read));
  }
}
