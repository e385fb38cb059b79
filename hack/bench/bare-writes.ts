import type { Binding } from "../../kube/api/binding.ts";
import { executionNamespace } from "../../kube/api/keys.ts";
import type { Work } from "../../kube/api/work.ts";
import type { Api } from "../fleet/api.ts";
import { deployment, FIRST_IMAGE, type Load, withImage } from "./load.ts";
import type { Rig } from "./rig.ts";

const GROUP = "/apis/work.karmada.io";
const APPLY = "application/apply-patch+yaml";
const worksOf = (cluster: string): string => `${GROUP}/v1alpha1/namespaces/${executionNamespace(cluster)}/works`;
const bindingsIn = (namespace: string): string => `${GROUP}/v1alpha2/namespaces/${namespace}/resourcebindings`;

/** A workload that Towline has delivered, whose objects serve as patterns. */
interface Pattern {
  readonly namespace: string;
  readonly name: string;
}

/**
 * The requests without which Towline cannot deliver a Deployment, made by one client while the hub and the agents are
 * stopped: the template, its binding, a Work for each member, and the member's copy. Nothing is watched, planned, stored
 * in a member or reported, so no tuning of the programs can beat this.
 */
export class BareWrites {
  readonly #rig: Rig;
  readonly #pattern: Pattern;
  readonly #binding: Binding;
  readonly #work: Work;
  readonly #versions = new Map<string, string | undefined>();

  private constructor(rig: Rig, pattern: Pattern, binding: Binding, work: Work) {
    this.#rig = rig;
    this.#pattern = pattern;
    this.#binding = binding;
    this.#work = work;
  }

  static async after(rig: Rig, pattern: Pattern): Promise<BareWrites> {
    const { hubApi, memberNames } = rig;
    const { namespace, name } = pattern;
    const binding = await hubApi.get<Binding>(`${bindingsIn(namespace)}/${name}-deployment`);
    const works = await hubApi.get<{ items: Work[] }>(worksOf(memberNames[0] ?? ""));
    const work = works?.items.find(({ spec }) => JSON.stringify(spec).includes(`"name":"${name}"`));
    if (!binding || !work) throw new Error(`${name} has no binding or no Work`);
    return new BareWrites(rig, pattern, binding, work);
  }

  /** A plain create costs a member less than an apply, but leaves its fields with an owner that no apply can shed. */
  async deliver(load: Load, name: string, by: "apply" | "create"): Promise<void> {
    const { hubApi } = this.#rig;
    await hubApi.text("POST", load.path, deployment(name));
    await hubApi.text("POST", bindingsIn(load.namespace), this.#copy(this.#binding, load, name));
    await this.#inEachMember(load, name, FIRST_IMAGE, by);
  }

  async change(load: Load, name: string, image: string): Promise<void> {
    await this.#rig.hubApi.patch(`${load.path}/${name}`, withImage(image));
    await this.#inEachMember(load, name, image, "apply");
  }

  #copy<T extends Binding | Work>(object: T, { namespace }: Load, name: string, image = FIRST_IMAGE): T {
    const { apiVersion, kind, metadata, spec } = object;
    const { labels, annotations, finalizers } = metadata;
    const copy = {
      apiVersion,
      kind,
      metadata: { name: `${namespace}-${name}`, labels, annotations, finalizers },
      spec,
    };
    const text = JSON.stringify(copy)
      .replaceAll(`"${this.#pattern.name}"`, `"${name}"`)
      .replaceAll(`"${this.#pattern.namespace}"`, `"${namespace}"`);
    return JSON.parse(text.replace(FIRST_IMAGE, image));
  }

  async #inEachMember(load: Load, name: string, image: string, by: "apply" | "create"): Promise<void> {
    const { memberApis, memberNames } = this.#rig;
    const work = this.#copy(this.#work, load, name, image);
    const manifest = work.spec.workload?.manifests?.[0];
    const write = async (api: Api, index: number): Promise<void> => {
      await this.#store(worksOf(memberNames[index] ?? ""), work);
      if (by === "create") await api.text("POST", load.path, manifest);
      else await api.text("PATCH", `${load.path}/${name}?fieldManager=bare&force=true`, manifest, APPLY);
    };
    await Promise.all(memberApis.map(write));
  }

  /** As the hub does, an update ends the record of the fields' owners. */
  async #store(collection: string, work: Work): Promise<void> {
    const { hubApi } = this.#rig;
    const path = `${collection}/${work.metadata.name}`;
    const resourceVersion = this.#versions.get(path);
    const update = { ...work, metadata: { ...work.metadata, resourceVersion, managedFields: [{}] } };
    const stored = await (resourceVersion ? hubApi.text("PUT", path, update) : hubApi.text("POST", collection, work));
    this.#versions.set(path, (JSON.parse(stored) as Work).metadata.resourceVersion);
  }
}
