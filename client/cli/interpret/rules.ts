// Reads the files that `--rules` names, and checks there what the hub's API server would.

import { CUSTOMIZATIONS, SCRIPT_FUNCTIONS } from "../../../kube/api/customization.ts";
import { type Definition, titleOf } from "../../../kube/api/definitions.ts";
import { KIND_RULES } from "../../../kube/api/kind-rule.ts";
import { CRDS } from "../../../kube/client/builtin.ts";
import { customRules } from "../../../kube/kinds/custom.ts";
import { definedKind } from "../../../kube/kinds/custom-resource-definition.ts";
import { Definitions } from "../../../kube/kinds/definitions.ts";
import { Interpreter } from "../../../kube/kinds/interpreter.ts";
import type { Layer } from "../../../kube/kinds/layers.ts";
import { dig, digObjects, isObject } from "../../../kube/meta/json.ts";
import { groupKind, type Manifest, mayBeCustom, splitApiVersion } from "../../../kube/meta/objects.ts";
import type { Source } from "../manifests/manifests.ts";

/** Stands in for a CRD that was not given: it has a status subresource, and says nothing else. */
const ANY_CRD: Layer = {
  origin: { type: "crd", name: "(assumed)" },
  answers: customRules(
    { ...CRDS, metadata: { name: "" }, spec: { versions: [{ name: "", subresources: { status: {} } }] } },
    "",
  ),
};

function scriptsProblem(spec: unknown): string | undefined {
  const scripts = dig(spec, "customizations");
  if (!isObject(scripts)) return "spec.customizations is missing";
  for (const [field, script] of Object.entries(scripts)) {
    const path = `spec.customizations.${field}`;
    if (!Object.hasOwn(SCRIPT_FUNCTIONS, field))
      return `${path} is none of ${Object.keys(SCRIPT_FUNCTIONS).join(", ")}`;
    if (typeof dig(script, "luaScript") !== "string") return `${path}.luaScript is missing`;
  }
  return undefined;
}

function toDefinition({ object, origin }: Source): Definition | [] {
  const { kind, metadata, spec } = object;
  const isRule = groupKind(object) === groupKind(KIND_RULES);
  if (!isRule && groupKind(object) !== groupKind(CUSTOMIZATIONS)) return [];
  const lacking = [isRule ? "group" : "apiVersion", "kind"].find((key) => typeof dig(spec, "target", key) !== "string");
  const problem = lacking ? `spec.target.${lacking} is missing` : !isRule && scriptsProblem(spec);
  if (problem) throw new Error(`${origin}: ${kind} ${metadata.name}: ${problem}`);
  return { kind, name: metadata.name, spec } as Definition;
}

/** By kind and version. */
function layersOf(crd: Manifest): [string, Layer][] {
  return digObjects(crd, "spec", "versions").map(({ name }) => [
    `${definedKind(crd)}/${name}`,
    { origin: { type: "crd", name: crd.metadata.name }, answers: customRules(crd, String(name)) },
  ]);
}

/** An interpreter that knows these rules, scripts and CRDs. Other objects in the files are passed over. */
export async function interpreterOf(
  sources: readonly Source[],
): Promise<{ interpreter: Interpreter; definitions: Definitions }> {
  const crds = sources.map(({ object }) => object).filter((object) => groupKind(object) === groupKind(CRDS));
  // As with kubectl apply, the last of one name stands.
  const given = new Map(sources.flatMap(toDefinition).map((each) => [titleOf(each), each]));
  if (sources.length > 0 && given.size + crds.length === 0) {
    throw new Error("--rules names no KindRule, ResourceInterpreterCustomization or CustomResourceDefinition");
  }
  const interpreter = new Interpreter();
  const layers = new Map(crds.flatMap(layersOf));
  interpreter.addSource((type) =>
    mayBeCustom(type)
      ? (layers.get(`${groupKind(type)}/${splitApiVersion(type.apiVersion).version}`) ?? ANY_CRD)
      : undefined,
  );
  const definitions = new Definitions(interpreter);
  definitions.set([...given.values()]);
  await definitions.settled();
  return { interpreter, definitions };
}
