import { expect, test } from "vitest";
import { byWeights, deployment, onClusters, override, policyFor } from "../../support/manifests.ts";
import type { Json } from "../../support/server.ts";
import type { TestFleet } from "../../support/test-fleet.ts";

const containers = [{ name: "web", image: "web:1" }];
const object = (type: string, namespace: string | undefined, name: string, body: Json = {}): Json => {
  const [kind, apiVersion = "v1"] = type.split(" ");
  return { apiVersion, kind, metadata: { namespace, name }, ...body };
};
const job = (ns: string, name: string, spec: Json = {}): Json =>
  object("Job batch/v1", ns, name, { spec: { template: { spec: { restartPolicy: "Never", containers } }, ...spec } });
const COMPLETE = { type: "Complete", status: "True" };

/** Needs two members that run their controllers. */
export function testDeclared(t: TestFleet): void {
  const send = async (template: Json, placement: Json = onClusters("member1")) => {
    const { namespace, name } = template.metadata;
    await t.hub.create(policyFor(template, placement, name));
    await t.hub.create(template);
    return `${namespace}/${name}`;
  };
  const kubectl = (ns: string, ...args: string[]) => t.hub.kubectl(["-n", ns, ...args]);

  test("as declared: the hub neither fills in nor asks for classes of its own", async () => {
    const ns = await t.namespace();
    const annotations = { "ingressclass.kubernetes.io/is-default-class": "true" };
    const ofHub = { metadata: { name: ns, annotations }, spec: { controller: "example.test/ingress" } };
    await t.hub.create(object("IngressClass networking.k8s.io/v1", undefined, ns, ofHub));
    await t.member(1).create(
      object("RuntimeClass node.k8s.io/v1", undefined, ns, { handler: "runsc" }),
      object("StorageClass storage.k8s.io/v1", undefined, ns, {
        provisioner: "example.test/disk",
        allowVolumeExpansion: true,
      }),
    );
    const sized = (storage: string) => ({ resources: { requests: { storage } } });
    const terms = { accessModes: ["ReadWriteOnce"], storageClassName: ns };
    const volume = { ...terms, capacity: { storage: "1Gi" }, csi: { driver: "example.test", volumeHandle: ns } };
    await t.member(1).create(object("PersistentVolume", undefined, ns, { spec: volume }));

    const claim = await send(object("PersistentVolumeClaim", ns, "data", { spec: { ...terms, ...sized("1Gi") } }));
    await t.hub.until("PersistentVolumeClaim", claim, { status: { phase: "Bound" } });
    await t.hub.patch("PersistentVolumeClaim", claim, { spec: sized("2Gi") });
    await t.member(1).until("PersistentVolumeClaim", claim, { spec: sized("2Gi") });

    const pod = await send(object("Pod", ns, "boxed", { spec: { containers, runtimeClassName: ns } }));
    await t.member(1).until("Pod", pod, { spec: { runtimeClassName: ns } });

    const defaultBackend = { service: { name: "web", port: { number: 80 } } };
    const ingress = await send(object("Ingress networking.k8s.io/v1", ns, "front", { spec: { defaultBackend } }));
    expect((await t.member(1).until("Ingress", ingress)).spec).toEqual({ defaultBackend });
  });

  test("as declared: the hub takes Services of either IP family, and sends none of its own", async () => {
    const ns = await t.namespace();
    const service = (name: string, spec: Json) =>
      object("Service", ns, name, { spec: { ports: [{ port: 80 }], ...spec } });
    await t.hub.create(
      service("both", { ipFamilyPolicy: "RequireDualStack" }),
      service("six", { ipFamilies: ["IPv6"] }),
    );
    expect((await t.hub.get("Service", `${ns}/both`)).spec.ipFamilies).toEqual(["IPv4", "IPv6"]);

    for (const [name, ipFamilies] of [["any"], ["four", ["IPv4"]]] as const) {
      const key = await send(service(name, { ipFamilyPolicy: "PreferDualStack", ipFamilies }));
      const { spec } = await t.member(1).until("Service", key);
      expect(spec).toMatchObject({ ipFamilyPolicy: "PreferDualStack", ipFamilies: ["IPv4"] });
    }
  });

  test("as declared: editing a port keeps the member's node port, and one that was chosen", async () => {
    const ns = await t.namespace();
    const ports = [
      { name: "free", port: 80 },
      { name: "chosen", port: 81, nodePort: 30011 },
    ];
    const key = await send(object("Service", ns, "web", { spec: { type: "NodePort", ports } }));
    const { nodePort } = (await t.member(1).until("Service", key)).spec.ports[0];
    const edit = (...changes: [string, number][]) => {
      const patch = changes.map(([path, value]) => ({ op: "replace", path: `/spec/ports/${path}`, value }));
      return kubectl(ns, "patch", "service/web", "--type=json", "-p", JSON.stringify(patch));
    };

    for (const port of [8080, 9090]) {
      await edit(["0/port", port], ["1/port", port + 1]);
      const { spec } = await t.member(1).until("Service", key, { spec: { ports: [{ port }, { port: port + 1 }] } });
      expect(spec.ports).toMatchObject([{ nodePort }, { nodePort: 30011 }]);
    }
    await t.hub.patch("PropagationPolicy", key, { spec: onClusters("member1", "member2") });
    expect((await t.member(2).until("Service", key)).spec.ports[1].nodePort).toBe(30011);
    await edit(["0/nodePort", 30012]);
    await t.member(1).until("Service", key, { spec: { ports: [{ nodePort: 30012 }, { nodePort: 30011 }] } });
  });

  test("as declared: a port that is edited before any policy selects its Service sends no node port", async () => {
    const ns = await t.namespace();
    // The chosen numbers must be ones that a server could have drawn. It fills the ports in turn, so they come first.
    const ports = [
      { name: "created", port: 81, nodePort: 32011 },
      { name: "patched", port: 82 },
      { name: "free", port: 80 },
    ];
    const service = object("Service", ns, "early", { spec: { type: "NodePort", ports } });
    const taken = (await t.hub.create(service)).spec.ports.map(({ nodePort }) => nodePort);
    const patched = [32012, 32013, 32014].find((number) => !taken.includes(number));
    const patch = [
      { op: "replace", path: "/spec/ports/2/port", value: 8080 },
      { op: "replace", path: "/spec/ports/1/nodePort", value: patched },
    ];
    await kubectl(ns, "patch", "service/early", "--type=json", "-p", JSON.stringify(patch));
    await t.hub.create(policyFor(service, onClusters("member1")));
    await t.member(1).until("Service", `${ns}/early`);
    await t.settled();
    const sent = (await t.hub.list("Work"))
      .flatMap(({ spec }) => spec.workload?.manifests ?? [])
      .find(({ metadata }) => metadata.namespace === ns && metadata.name === "early");
    expect(sent.spec.ports.map(({ nodePort }) => nodePort)).toEqual([32011, patched, undefined]);

    // A later test claims in this member whichever port the hub draws.
    await t.hub.delete("Service", `${ns}/early`);
    await t.member(1).untilGone("Service", `${ns}/early`);
  });

  const web = (ns: string, replicas: number | undefined): Json => {
    const made = deployment(ns, "web");
    return { ...made, spec: { ...made.spec, replicas } };
  };
  const scaleInMember = (ns: string, count: number) =>
    t.member(1).kubectl(["-n", ns, "scale", "deployment/web", `--replicas=${count}`]);
  let edits = 0;
  /** The member's count once an edit of the template, made after everything else, has arrived. */
  const countAfterEdit = async (key: string) => {
    const edit = { metadata: { labels: { edit: `no${++edits}` } } };
    await t.hub.patch("Deployment", key, edit);
    return (await t.member(1).until("Deployment", key, edit)).spec.replicas;
  };

  test("as declared: an omitted count yields to the member's scale subresource, until a write sets one", async () => {
    const ns = await t.namespace();
    const key = await send(web(ns, undefined));
    await t.member(1).until("Deployment", key, { spec: { replicas: 1 } });
    await scaleInMember(ns, 8);
    expect(await countAfterEdit(key)).toBe(8);
    expect(await countAfterEdit(key)).toBe(8);

    for (const replicas of [2, 1]) {
      await t.hub.patch("Deployment", key, { spec: { replicas } });
      await t.member(1).until("Deployment", key, { spec: { replicas } });
    }
    await scaleInMember(ns, 8);
    await t.member(1).until("Deployment", key, { spec: { replicas: 1 } });
  });

  test("as declared: an object that is replaced keeps the member's count", async () => {
    const ns = await t.namespace();
    const key = await send(web(ns, undefined));
    await t.member(1).until("Deployment", key, { spec: { replicas: 1 } });
    await scaleInMember(ns, 8);
    await t.hub.patch("Deployment", key, { metadata: { annotations: { "towline.dev/replace": "true" } } });
    const plaintext = ["/spec/selector/matchLabels/tier", "/spec/template/metadata/labels/tier"].map((path) => ({
      path,
      operator: "add",
      value: "edge",
    }));
    await t.hub.create(override(ns, "tier", { overrideRules: [{ overriders: { plaintext } }] }));
    const replaced = await t
      .member(1)
      .until("Deployment", key, { spec: { selector: { matchLabels: { tier: "edge" } } } });
    expect(replaced.spec.replicas).toBe(8);
    expect(await countAfterEdit(key)).toBe(8);
  });

  test.each(["true", "false"])(
    "as declared: dropping the count keeps it, with --server-side=%s",
    async (serverSide) => {
      const ns = await t.namespace();
      const key = `${ns}/web`;
      const apply = (replicas?: number) =>
        t.hub.cluster.kubectl(["apply", `--server-side=${serverSide}`, "-f", "-"], JSON.stringify(web(ns, replicas)));
      await t.hub.create(policyFor(web(ns, 3), onClusters("member1")));
      await apply(3);
      await t.member(1).until("Deployment", key, { spec: { replicas: 3 } });

      await apply();
      expect((await t.hub.get("Deployment", key)).spec.replicas).toBe(1);
      expect(await countAfterEdit(key)).toBe(3);
      await scaleInMember(ns, 5);
      expect(await countAfterEdit(key)).toBe(5);

      await apply(1);
      await t.member(1).until("Deployment", key, { spec: { replicas: 1 } });
    },
  );

  test("as declared: a finished Job starts nowhere else", async () => {
    const ns = await t.namespace();
    const key = await send(job(ns, "migrate"));
    await t.hub.untilCondition("Job", key, COMPLETE);
    const { uid } = (await t.member(1).get("Job", key)).metadata;

    await t.hub.patch("PropagationPolicy", key, { spec: onClusters("member2") });
    await t.hub.until("ResourceBinding", `${key}-job`, { spec: onClusters("member2") });
    await t.settled();
    expect(await t.member(2).list("Job", ns)).toEqual([]);
    expect((await t.member(1).get("Job", key)).metadata.uid).toBe(uid);
  });

  test("as declared: a Job leaves the hub after its time to live", async () => {
    const ns = await t.namespace();
    const key = await send(job(ns, "brief", { ttlSecondsAfterFinished: 2 }));
    await t.hub.untilGone("Job", key);
    await t.hub.untilGone("ResourceBinding", `${key}-job`);
    await t.member(1).untilGone("Job", key);
  });

  test("as declared: a Job is divided no further than its completions", async () => {
    const ns = await t.namespace();
    const key = await send(job(ns, "few", { parallelism: 9, completions: 1 }), byWeights({ member1: 2, member2: 1 }));
    await t.hub.untilCondition("Job", key, COMPLETE);
    expect((await t.hub.get("ResourceBinding", `${key}-job`)).spec.clusters).toEqual([
      { name: "member1", replicas: 1 },
    ]);
    expect(await t.member(2).list("Job", ns)).toEqual([]);
  });
}
