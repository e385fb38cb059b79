import { expect, test } from "vitest";
import { Definitions } from "../../kube/kinds/definitions.ts";
import { cluster } from "../../test/support/hub-objects.ts";
import { bundle, byWeights, configMap, onClusters, override, policyFor } from "../../test/support/manifests.ts";
import { MemoryHub } from "../../test/support/memory-hub.ts";

const pod = { spec: { containers: [{ name: "main", image: "web:1" }], volumes: [{ configMap: { name: "conf" } }] } };
const herd = {
  apiVersion: "a.test/v1",
  kind: "Herd",
  metadata: { namespace: "shop", name: "web" },
  spec: { size: 3, spare: 6, pod },
};
const conf = configMap("shop", "conf");
const imageOverrider = [{ component: "Tag", operator: "replace", value: "2" }];
const retag = override("shop", "retag", { overrideRules: [{ overriders: { imageOverrider } }] });
const DIVIDED = byWeights({ a: 1, b: 2 });
const DEPENDENT = { ...onClusters("a", "b"), propagateDeps: true };

const rule = (name = "herd", spec = {}) => ({
  kind: "KindRule",
  name,
  spec: {
    target: { group: "a.test", kind: "Herd" },
    replicas: ".spec.size",
    pods: [{ template: ".spec.pod" }],
    ...spec,
  },
});
const script = (name, customizations) => ({
  kind: "ResourceInterpreterCustomization",
  name,
  spec: { target: { apiVersion: "a.test/v1", kind: "Herd" }, customizations },
});
const counting = (field) =>
  script("count", {
    replicaResource: { luaScript: `function GetReplicas(object) return object.spec.${field} end` },
    replicaRevision: { luaScript: `function ReviseReplica(object, n) object.spec.${field} = n return object end` },
  });
const needing = (name) => {
  const luaScript = `function GetDependencies() return {{apiVersion = "v1", kind = "ConfigMap", name = "${name}"}} end`;
  return script(name, { dependencyInterpretation: { luaScript } });
};

function fleet(template, terms, ...more) {
  const serving = ["a", "b"].map((name) => cluster(name));
  for (const { status } of serving)
    status.apiEnablements = [...status.apiEnablements, { groupVersion: "a.test/v1", resources: [{ kind: "Herd" }] }];
  const hub = new MemoryHub().apply(...serving, conf, template, policyFor(template, terms), ...more);
  const definitions = new Definitions(hub.interpreter);
  const identity = hub.template(template).identity;
  return {
    hub,
    async define(...all) {
      definitions.set(JSON.parse(JSON.stringify(all)));
      await definitions.settled();
      for (let round = 0; round < 3; round++) hub.reconcile(template).reconcile(conf).report();
      return hub.plan(template).reason ?? "placed";
    },
    copies: () => [[...hub.worksOf(identity).values()].map(({ specHash }) => specHash), hub.where(conf)],
    accept: () => delete hub.bindingOf(identity).metadata.annotations["towline.dev/judged-by"],
  };
}

test.each([
  ["a divided workload's rule is deleted", [herd, DIVIDED], [rule()], []],
  ["that rule no longer gives the replicas", [herd, DIVIDED], [rule()], [rule("herd", { replicas: undefined })]],
  ["a script leaves the count to a rule that differs", [herd, DIVIDED], [counting("spare"), rule()], [rule()]],
  ["the rule that brought a dependency is deleted", [herd, DEPENDENT], [rule()], []],
  [
    "the second of two scripts for dependencies is deleted",
    [herd, DEPENDENT],
    [needing("any"), needing("conf")],
    [needing("any")],
  ],
  ["an image override loses its rule", [herd, onClusters("a"), retag], [rule()], []],
  ["it loses it in a Bundle", [bundle("shop", "app", [herd]), onClusters("a"), retag], [rule()], []],
])("copies stay as they are when %s", async (_, setup, before, after) => {
  const { define, copies, accept } = fleet(...setup);
  expect(await define(...before)).toBe("placed");
  const placed = copies();
  expect([await define(...after), copies()]).toEqual(["RulesGone", placed]);
  expect([await define(...before), copies()]).toEqual(["placed", placed]);

  await define(...after);
  accept();
  expect(await define(...after)).toBe("placed");
  expect(copies()).not.toEqual(placed);
});

test.each([
  ["a deletion that changes nothing", onClusters("a", "b"), [rule()], []],
  ["a weaker rule that gives the same", DIVIDED, [counting("size"), rule()], [rule()]],
  ["a new name", DIVIDED, [rule()], [rule("other")]],
  ["an edit", DIVIDED, [counting("size"), rule()], [counting("spare"), rule()]],
  ["a stronger newcomer", DIVIDED, [rule()], [counting("spare"), rule()]],
])("%s holds nothing back", async (_, terms, before, after) => {
  const { define } = fleet(herd, terms);
  expect([await define(...before), await define(...after)]).toEqual(["placed", "placed"]);
});
