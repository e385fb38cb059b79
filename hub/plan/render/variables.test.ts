// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these strings are what users write
import { expect, test } from "vitest";
import { Random } from "../../../hack/simulation/random.ts";
import { manifestsIn } from "../../../kube/api/work.ts";
import { cluster } from "../../../test/support/hub-objects.ts";
import { configMap, deployment, onClusters, override, policyFor } from "../../../test/support/manifests.ts";
import { MemoryHub } from "../../../test/support/memory-hub.ts";
import { render } from "./render.ts";

const annotated = (object) => ({
  ...object,
  metadata: { ...object.metadata, annotations: { "towline.dev/substitute": "true" } },
});
const east = cluster(
  "a",
  {
    labels: { env: "prod", blank: "", "topology.kubernetes.io/zone": "z-1" },
    annotations: { "example.com/Note": 'say "$& ${cluster.name}"\n' },
  },
  { provider: "aws", region: "eu", zones: ["eu-1", "eu-2"] },
);
const conf = (text) => annotated(configMap("shop", "conf", { key: text }));
const secret = (data) => annotated({ ...configMap("shop", "conf", data), kind: "Secret" });
const overriding = (overriders, targetCluster?) =>
  override("shop", "tune", { overrideRules: [{ targetCluster, overriders }] });
const setting = (path, value) => overriding({ plaintext: [{ path, operator: "add", value }] });

/** What the cluster `a` gets, or why it gets nothing. */
function inEast(template, ...others) {
  const hub = new MemoryHub(east, template, ...others);
  const rendering = render(hub, hub.template(template), undefined, [{ name: "a" }]).get("a");
  return "blocked" in rendering ? rendering : manifestsIn(rendering.spec)[0];
}

test.each([
  ["${cluster.name}/${cluster.provider}/${cluster.region}/${cluster.zone}", "a/aws/eu/eu-1"],
  ["${cluster.labels.topology.kubernetes.io/zone}", "z-1"],
  ["${cluster.annotations.example.com/Note}", 'say "$& ${cluster.name}"\n'],
  ["${cluster.labels.env:-dev} ${cluster.labels.none:-a:-b} ${cluster.labels.none:-}.", "prod a:-b ."],
  ["[${cluster.labels.blank}] ${cluster.labels.blank:-x}", "[] x"],
  ["${cluster.labels.constructor:-none}", "none"],
  [
    "${HOME} ${X:-${cluster.name}} ${cluster} ${cluster:regex} $$ ${",
    "${HOME} ${X:-a} ${cluster} ${cluster:regex} $$ ${",
  ],
  ["$${cluster.name} $${cluster.nmae} $${HOME}", "${cluster.name} ${cluster.nmae} ${HOME}"],
  ["$${", "${"],
])("%s becomes %j", (text, expected) => {
  expect(inEast(conf(text)).data).toEqual({ key: expected });
});

test.each([
  ["${cluster.nmae}", "InvalidVariable", 'at "/data/key": ${cluster.nmae} is not a cluster variable'],
  ["${cluster.nmae:-x}", "InvalidVariable", "${cluster.nmae} is not"],
  ["${ cluster.name }", "InvalidVariable", "is not a cluster variable"],
  ["${Cluster.name}", "InvalidVariable", "is not a cluster variable"],
  ["${cluster.labels.}", "InvalidVariable", "is not a cluster variable"],
  ["${cluster.labels.env:x}", "InvalidVariable", "is not a cluster variable"],
  ["${cluster.name", "InvalidVariable", "has no closing brace"],
  ["${cluster.labels.x:-${cluster.name}}", "InvalidVariable", "has a variable in its default"],
  ["${cluster.labels.tier}", "VariableMissing", '${cluster.labels.tier} (at "/data/key")'],
  ["${cluster.annotations.example.com/Note}".repeat(50_000), "InvalidVariable", "more than 1 MiB"],
])("mistake %# is named", (text, reason, message) => {
  expect(inEast(conf(text))).toEqual({ reason, blocked: expect.stringContaining(message) });
});

test.each([
  ["its name", annotated(configMap("shop", "${cluster.name}")), "which object this is"],
  ["its namespace", annotated(configMap("${cluster.name}", "conf")), "which object this is"],
  ["a key", annotated(configMap("shop", "conf", { "${cluster.name}": "" })), "a key cannot"],
  ["a role", { ...conf(""), kind: "RoleBinding", roleRef: { name: "${cluster.zone:-admin}" } }, "choose the role"],
])("a variable cannot stand in %s", (_place, template, message) => {
  expect(inEast(template)).toEqual({ reason: "InvalidVariable", blocked: expect.stringContaining(message) });
});

test.each([
  [false, false, "${cluster.name}", "${cluster.region}"],
  [true, false, "a", "${cluster.region}"],
  [false, true, "${cluster.name}", "eu"],
  [true, true, "a", "eu"],
])("with the template annotated: %s, and the override: %s", (isTemplate, isOverride, key, added) => {
  const [template, policy] = [
    configMap("shop", "conf", { key: "${cluster.name}" }),
    setting("/data/added", "${cluster.region}"),
  ];
  const result = inEast(isTemplate ? annotated(template) : template, isOverride ? annotated(policy) : policy);
  expect(result.data).toEqual({ key, added });
});

test("an override's value is not read again as the template's", () => {
  const policy = annotated(setting("/data/key", "$${cluster.name} ${cluster.annotations.example.com/Note}"));
  expect(inEast(conf(""), policy).data.key).toBe('${cluster.name} say "$& ${cluster.name}"\n');
});

test("every overrider takes variables, and sees the template's replaced", () => {
  const web = annotated(deployment("shop", "web", 1, "${cluster.region}.example.com/web:1"));
  const policy = overriding({
    imageOverrider: [{ component: "Tag", operator: "replace", value: "1-${cluster.provider}" }],
    argsOverrider: [{ containerName: "web", operator: "add", value: ["--in=${cluster.name}"] }],
    labelsOverrider: [{ operator: "add", value: { env: "${cluster.labels.env}" } }],
  });
  expect(inEast(web, annotated(policy))).toMatchObject({
    metadata: { labels: { env: "prod" } },
    spec: { template: { spec: { containers: [{ image: "eu.example.com/web:1-aws", args: ["--in=a"] }] } } },
  });
});

test.each([
  ["/data/key", "${cluster.labels.tier}", "VariableMissing", "OverridePolicy shop/tune: the cluster has no value"],
  ["/data/${cluster.name}", "", "InvalidVariable", "only an overrider's value"],
  ["/metadata/name", "${cluster.name}", "OverrideFailed", "may not change metadata.name"],
])("an override of %s with %j fails", (path, value, reason, message) => {
  const result = inEast(conf(""), annotated(setting(path, value)));
  expect(result).toEqual({ reason, blocked: expect.stringContaining(message) });
});

test("a variable needs no value where an override replaces it, and only there", () => {
  expect(inEast(conf("${cluster.labels.tier}"), setting("/data/key", "x")).data.key).toBe("x");
  expect(inEast(conf("${cluster.labels.tier}"), setting("/data/other", "x")).reason).toBe("VariableMissing");
  const hidden = secret({ key: btoa("${cluster.labels.tier}") });
  expect(inEast(hidden, setting("/data/other", btoa("x"))).reason).toBe("VariableMissing");
});

test("a Secret's text is replaced under its base64, and its binary data left alone", () => {
  const binary = btoa("\xff${cluster.name}");
  const policy = annotated(setting("/data/added", btoa("${cluster.name}")));
  expect(inEast(secret({ url: btoa("db.${cluster.region}"), binary }), policy).data).toEqual({
    url: btoa("db.eu"),
    binary,
    added: btoa("a"),
  });
});

test.each(["hunter2${cluster.hunter2}", "${cluster.name hunter2", "${cluster.labels.tier}hunter2"])(
  "the message for the Secret text %s holds none of it",
  (text) => {
    const { blocked } = inEast(secret({ key: btoa(text) }));
    expect(blocked).toContain("/data/key");
    expect(blocked).not.toContain("hunter2");
  },
);

test("clusters with equal values share one rendering, and the budget counts the others", () => {
  const fleet = Array.from({ length: 1_000 }, (_, n) => cluster(`c${n}`, { labels: { odd: String(n % 2) } }));
  const targets = fleet.map(({ metadata: { name } }) => ({ name }));
  const renderings = (variable) => {
    const template = conf(variable + "x".repeat(500_000));
    const hub = new MemoryHub(...fleet, template);
    return [...render(hub, hub.template(template), undefined, targets).values()];
  };
  expect(new Set(renderings("${cluster.labels.odd}")).size).toBe(2);
  expect(renderings("${cluster.name}")[0].blocked).toMatch(/more work than the hub allows/);
});

test("a missing value holds back that cluster alone, which keeps its copy", () => {
  const template = conf("${cluster.labels.env}");
  const labelled = cluster("b", { labels: { env: "test" } });
  const hub = new MemoryHub(east, labelled, template, policyFor(template, onClusters("a", "b", "c"))).settle();
  expect(hub.where(template)).toEqual(["a", "b"]);
  hub.apply(cluster("b")).settle();
  expect([hub.where(template), hub.removed]).toEqual([["a", "b"], []]);
  expect(hub.plan(template).conditions).toContainEqual({
    type: "VariablesResolved",
    status: "False",
    reason: "VariableMissing",
    message: 'b, c: the cluster has no value, and there is no default, for ${cluster.labels.env} (at "/data/key")',
  });
});

test("any text comes through whole: as a value, and once it is escaped", () => {
  const pieces = ["$", "{", "}", "${", "$${", "cluster.", "name", ":-", '"', "\\", "\n", "$&", "é", "${cluster.name}"];
  for (let seed = 1; seed <= 200; seed++) {
    const random = new Random(seed);
    const text = Array.from({ length: random.between(1, 8) }, () => random.pick(pieces)).join("");
    const data = { value: "<${cluster.annotations.note}>", escaped: text.split("${").join("$${") };
    const result = inEast(annotated(configMap("shop", "conf", data)), cluster("a", { annotations: { note: text } }));
    expect(result.data, text).toEqual({ value: `<${text}>`, escaped: text });
  }
});
