import { randomBytes } from "node:crypto";
import { Client, status } from "@grpc/grpc-js";
import { expect, onTestFinished, test } from "vitest";
import { dial } from "../../../kube/program/dial.ts";
import { parseDialAddress } from "../../../kube/program/flags.ts";
import { EnrolmentServiceClient, type EnrolRequest } from "../../../proto/towline/v1/enrolment.ts";
import { newKeys } from "../../support/hub-caller.ts";
import { configMap } from "../../support/manifests.ts";
import type { Json } from "../../support/server.ts";
import { agentOf, apiClient, deliver, hubInfo, hubProcess, secondHub, t } from "./rig.ts";

const exhausted = (words: string) => ({ code: "RESOURCE_EXHAUSTED", message: expect.stringContaining(words) });
const asIs = (bytes: Buffer) => bytes;

async function connection<C extends Client>(type: new (...args: Json[]) => C) {
  const client = dial(type, parseDialAddress(hubProcess().address), { ca: (await hubInfo())["ca.crt"] });
  onTestFinished(() => client.close());
  return client;
}

async function secretsRead() {
  const lines = (await t.hub.cluster.api.text("GET", "/metrics")).split("\n");
  const counters = lines.filter((line) => /^apiserver_request_total\{.*resource="secrets".*verb="GET"/.test(line));
  return counters.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}

export function limits() {
  test("wrong tokens are turned away without the API server, and a good one gets in among them", async () => {
    const client = await connection(EnrolmentServiceClient);
    const { token } = await t.fleet.createToken("patient");
    const applicant = {
      cluster: "patient",
      memberId: "patient-uid",
      publicKey: newKeys().publicKey,
      profile: undefined,
    };
    const enrol = (token: EnrolRequest["token"]) =>
      new Promise<Json>((resolve) => client.enrol({ ...applicant, token }, (error) => resolve(error ?? { code: 0 })));
    // Half of them have the good token's id.
    const wrong = (index: number) =>
      `${index % 2 ? token.split(".")[0] : randomBytes(6).toString("hex")}.${randomBytes(24).toString("hex")}`;
    const before = await secretsRead();

    const answers = await Promise.all(Array.from({ length: 201 }, (_, at) => enrol(at === 200 ? token : wrong(at))));
    expect(answers.pop()).toEqual({ code: status.OK });
    const lookedUp = answers.filter(({ code }) => code === status.UNAUTHENTICATED);
    const refused = answers.filter(({ details }) => /5 a second on unknown tokens/.test(details));
    expect([lookedUp.length + refused.length, refused[0]?.code]).toEqual([200, status.RESOURCE_EXHAUSTED]);
    expect((await secretsRead()) - before).toBe(lookedUp.length + 1);

    const retries = await Promise.all(Array.from({ length: 100 }, () => enrol(token)));
    expect(retries).toContainEqual(expect.objectContaining({ details: expect.stringContaining("tries of one token") }));
  });

  test("an agent that is told to wait tries again, and enrols", async () => {
    const client = await connection(EnrolmentServiceClient);
    const wasToldToWait = async () => {
      const [token] = await Promise.all([t.fleet.createToken("member1"), agentOf(1).stop()]);
      await t.member(1).delete("Secret", "towline-agent/towline-agent-credentials");
      // A try under another name uses up one of the token's turns, and nothing else.
      const request = { ...token, cluster: "other", memberId: "other", publicKey: newKeys().publicKey };
      const useTurn = () => client.enrol({ ...request, profile: undefined }, () => {});
      for (let turn = 0; turn < 10; turn++) useTurn();
      const tries = setInterval(useTurn, 20);
      try {
        const agent = await t.fleet.startAgent(t.member(1).cluster, { token, wait: false });
        await expect.poll(() => agent.log()).toMatch(/tries of one token|"enrolled"/);
        return agent.log().includes("tries of one token");
      } finally {
        clearInterval(tries);
      }
    };
    // Now and then the agent's first try gets the one turn of that second.
    await expect.poll(wasToldToWait).toBe(true);
    await deliver("member1", "after-waiting");
  });

  test("a request that is too long or too deep is refused by name, and the connection goes on", async () => {
    const admin = await apiClient(hubProcess().address);
    const diff = (json: string) => Array.fromAsync(admin.diff({ objectsJson: [Buffer.from(json)] }));
    const withData = (data: string) => JSON.stringify(configMap("default", "limits", "?")).replace('"?"', data);

    await expect(admin.getCluster({ name: "x".repeat(70_000) })).rejects.toMatchObject(exhausted("at most 64 KiB"));
    const watch = admin.watch({ clusters: { labelSelector: "x".repeat(70_000) } });
    await expect(Array.fromAsync(watch)).rejects.toMatchObject(exhausted("at most 64 KiB"));
    await expect(admin.listClusters({ labelSelector: "a,".repeat(3_000) })).rejects.toThrow("at most 4096 characters");
    await expect(diff(" ".repeat(5 * 2 ** 20))).rejects.toMatchObject(exhausted("4194304"));
    await expect(diff(withData("[".repeat(500_000) + "]".repeat(500_000)))).rejects.toMatchObject(exhausted("levels"));

    const answers = await diff(withData(JSON.stringify({ brackets: `\\"${"[{".repeat(100_000)}` })));
    expect(answers).toContainEqual(expect.objectContaining({ ref: expect.objectContaining({ name: "limits" }) }));
  });

  test("a connection has 256 calls open at most, and others are served meanwhile", async () => {
    const client = await connection(Client);
    const watchHealth = () => {
      const call = client.makeServerStreamRequest("/grpc.health.v1.Health/Watch", asIs, asIs, Buffer.alloc(0));
      onTestFinished(() => call.cancel());
      const outcome = new Promise((resolve) =>
        call.on("data", () => resolve("served")).on("error", (e: Json) => resolve(e.details)),
      );
      return { call, outcome };
    };
    const open = Array.from({ length: 256 }, watchHealth);
    expect(new Set(await Promise.all(open.map(({ outcome }) => outcome)))).toEqual(new Set(["served"]));
    expect(await watchHealth().outcome).toBe("a connection may have at most 256 calls open");
    expect((await (await apiClient(hubProcess().address)).getCluster({ name: "member1" })).cluster?.ready).toBe(true);
    open[0]?.call.cancel();
    await expect.poll(() => watchHealth().outcome).toBe("served");
  });

  test("a user who calls too often is refused for a while, and another is not", async () => {
    const { address } = await secondHub();
    await t.hub.create({ apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace: "default", name: "eager" } });
    await t.hub.kubectl([
      "create",
      "clusterrolebinding",
      "eager",
      "--clusterrole=view",
      "--serviceaccount=default:eager",
    ]);
    const eager = await apiClient(address, await t.hub.kubectl(["create", "token", "eager", "-n", "default"]));
    const admin = await apiClient(address);

    const answers = await Promise.all(Array.from({ length: 100 }, () => eager.listClusters().catch((error) => error)));
    expect(answers).toContainEqual(expect.objectContaining(exhausted('eager" may make at most 2 calls a second')));
    expect((await admin.listClusters()).clusters).not.toEqual([]);
    await expect.poll(async () => (await eager.listClusters()).clusters).not.toEqual([]);
  });
}
