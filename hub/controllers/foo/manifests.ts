import type { Foo } from "../../../kube/api/foo.ts";
import { Annotation, Label } from "../../../kube/api/keys.ts";
import { hashedName } from "../../../kube/api/names.ts";
import { retainOf } from "../../../kube/api/retain.ts";
import { dig, hashJson } from "../../../kube/meta/json.ts";
import { describe, identityOf, keyOf, type Manifest, refOf, type StringMap } from "../../../kube/meta/objects.ts";
import type { WorkDraft } from "../../model/work.ts";

/** A manifest that says which object it is, with the Work that carries it to each cluster. */
export interface Parcel {
  readonly manifest: Manifest;
  readonly label: string;
  readonly workName: string;
  readonly draft: WorkDraft;
}

export interface Contents {
  readonly parcels: readonly Parcel[];
  /** The manifests that do not say which object they are. */
  readonly malformed: readonly unknown[];
  /** One for each malformed or duplicate manifest. */
  readonly problems: readonly string[];
}

const MAX_LABEL_LENGTH = 63;

/** For people's selectors. A long name does not fit in a label, so ownership goes by `Annotation.foo`. */
export function ownerLabels({ metadata: { namespace = "", name } }: Foo): StringMap {
  return {
    [Label.fooNamespace]: namespace,
    [Label.fooName]: name.length <= MAX_LABEL_LENGTH ? name : hashedName(name, name),
  };
}

function flawOf(raw: unknown): string | undefined {
  for (const path of [["apiVersion"], ["kind"], ["metadata", "name"]]) {
    const value = dig(raw, ...path);
    if (typeof value !== "string" || value === "") return `${path.join(".")} is missing or is not a string`;
  }
  const namespace = dig(raw, "metadata", "namespace") ?? "";
  return typeof namespace === "string" ? undefined : "metadata.namespace is not a string";
}

function toParcel(foo: Foo, manifest: Manifest): Parcel {
  const owner = keyOf(foo.metadata);
  const ref = refOf(manifest);
  // The hub need not know the kind's scope. An agent reads no namespace as "default", so those are one object.
  const identity = identityOf({ ...ref, namespace: ref.namespace || "default" });
  const spec = { workload: { manifests: [manifest] } };
  return {
    manifest,
    label: describe(ref),
    workName: hashedName(`${foo.metadata.name.slice(0, 20)}-${ref.kind}-${ref.name}`, `Foo/${owner}/${identity}`),
    draft: {
      spec,
      specHash: hashJson(spec),
      labels: { ...ownerLabels(foo), [Label.managed]: "true" },
      annotations: { [Annotation.foo]: owner, [Annotation.template]: undefined, [Annotation.retain]: retainOf(foo) },
    },
  };
}

/** Of two manifests for one object, the first counts. */
export function contentsOf(foo: Foo): Contents {
  const parcels = new Map<string, Parcel>();
  const malformed: unknown[] = [];
  const problems: string[] = [];
  for (const [ordinal, raw] of (foo.spec?.manifests ?? []).entries()) {
    const flaw = flawOf(raw);
    if (flaw) {
      malformed.push(raw);
      problems.push(`manifest ${ordinal}: ${flaw}`);
      continue;
    }
    const parcel = toParcel(foo, raw as Manifest);
    if (parcels.has(parcel.workName)) problems.push(`manifest ${ordinal}: ${parcel.label} is listed already`);
    else parcels.set(parcel.workName, parcel);
  }
  return { parcels: [...parcels.values()], malformed, problems };
}
