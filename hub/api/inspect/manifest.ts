import { type handleUnaryCall, status } from "@grpc/grpc-js";
import { bindingsIn } from "../../../kube/api/binding.ts";
import { Annotation } from "../../../kube/api/keys.ts";
import { manifestIn, type WorkSpec } from "../../../kube/api/work.ts";
import { canonicalJson } from "../../../kube/meta/json.ts";
import { describe, identityOf, type KubeObject, type Manifest, refOf } from "../../../kube/meta/objects.ts";
import type { ComparedObject, GetManifestRequest, GetManifestResponse } from "../../../proto/towline/v1/inspect.ts";
import type { ObjectRef } from "../../../proto/towline/v1/status.ts";
import { bundleTermsOf, isBundle } from "../../model/bundle.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import { manifestOf, type Template } from "../../model/template.ts";
import { specOf } from "../../model/work.ts";
import { Refusal, unary } from "../../server/handlers.ts";
import { sightOf } from "../sight.ts";
import { refView } from "../status/parts.ts";
import { partsOf } from "./bundle-steps.ts";
import { type Part, withoutValues } from "./entries.ts";
import { authorizeTemplate, type InspectContext, notFound, readTemplate, requireCatalog } from "./lookup.ts";

/** InspectService.GetManifest. Few users may read Works, so this shows each the manifests of their own workload. */

type Hub = Pick<HubSnapshot, "content" | "interpreter">;
type Side = Pick<Part, "version" | "manifest"> & { readonly object: KubeObject };

const TRACKING = [Annotation.bindingNamespace, Annotation.bindingName, Annotation.clusterBindingName];

/** Every copy has the tracking keys, so they would make each differ from its template. */
function untracked(manifest: Manifest): Side {
  const { metadata } = manifest;
  for (const key of TRACKING) delete metadata.annotations?.[key];
  if (Object.keys(metadata.annotations ?? {}).length === 0) delete metadata.annotations;
  return { object: manifest, version: canonicalJson(manifest), manifest: () => manifest };
}

function sidesOf(hub: Hub, template: Template, spec: WorkSpec): { declared: Side[]; rendered: Side[] } {
  if (!isBundle(template)) {
    const held = manifestIn(spec, template.identity);
    return { declared: [untracked(manifestOf(template))], rendered: held ? [untracked(held)] : [] };
  }
  const { content: hash, defaultNamespace } = bundleTermsOf(template);
  const declared = partsOf(hub, template, { workload: { content: { hash } }, bundle: { defaultNamespace } });
  const rendered = partsOf(hub, template, spec);
  if (declared && rendered) return { declared, rendered };
  throw new Refusal(status.FAILED_PRECONDITION, `the hub does not have the content of ${describe(refOf(template))}`);
}

/** Sets a template beside the spec of one of its Works. Of a Bundle, only the `wanted` object is parsed. */
export function compareManifests(
  hub: Hub,
  template: Template,
  spec: WorkSpec,
  wanted?: ObjectRef,
): GetManifestResponse {
  const byIdentity = (sides: Side[]) => new Map(sides.map((side) => [identityOf(refOf(side.object)), side]));
  const sides = sidesOf(hub, template, spec);
  const [declared, rendered] = [byIdentity(sides.declared), byIdentity(sides.rendered)];
  const compared = new Map<string, ComparedObject>();
  for (const [identity, { object }] of [...declared, ...rendered]) {
    const differs = declared.get(identity)?.version !== rendered.get(identity)?.version;
    compared.set(identity, { ref: refView(refOf(object)), differs });
  }
  if (wanted && !compared.has(identityOf(wanted))) {
    throw new Refusal(status.NOT_FOUND, `${describe(refOf(template))} holds no ${describe(wanted)}`);
  }
  const [first = ""] = [...compared].find(([, { differs }]) => differs) ?? [...compared.keys()];
  const chosen = wanted ? identityOf(wanted) : first;
  const jsonOf = (side: Side | undefined): string =>
    side ? JSON.stringify(withoutValues(hub.interpreter, side.manifest())) : "";
  return {
    objects: [...compared.values()],
    object: compared.get(chosen),
    templateJson: jsonOf(declared.get(chosen)),
    renderedJson: jsonOf(rendered.get(chosen)),
  };
}

export function manifestHandler(hub: InspectContext): handleUnaryCall<GetManifestRequest, GetManifestResponse> {
  const { callers } = hub;
  return unary(hub.log, async (call) => {
    const user = await callers.authenticate(call);
    const { ref, cluster, object } = call.request;
    if (!ref || !cluster) throw new Refusal(status.INVALID_ARGUMENT, "ref and cluster are required");
    const catalog = requireCatalog(hub);
    const { resource, name } = await authorizeTemplate(hub, user, ref, bindingsIn);

    const workload = { ...resource, ...name };
    const sight = await sightOf(hub, callers, user);
    const work = sight.shows(name.namespace, cluster) && catalog.worksOf(identityOf(workload)).get(cluster);
    if (!work) throw new Refusal(status.NOT_FOUND, `${describe(workload)} is not placed in "${cluster}"`);
    const spec = specOf(work);
    // Members get the version that the policy names.
    const delivered = manifestIn(spec, identityOf(workload));
    const template = await readTemplate(hub, (delivered && hub.discovery.find(delivered)) ?? resource, name);
    if (!template) throw notFound(hub, workload, "does not exist on the hub");
    return compareManifests(catalog, template, spec, object);
  });
}
