import { beforeAll, onTestFinished } from "vitest";
import { Authority } from "../../../hub/pki/authority.ts";
import { dial, type Tls } from "../../../kube/program/dial.ts";
import { parseDialAddress } from "../../../kube/program/flags.ts";
import { connect } from "../../../kube/program/run.ts";
import type { Question } from "../../../proto/towline/v1/agent.ts";
import { RelayServiceClient } from "../../../proto/towline/v1/relay.ts";
import { work } from "../../support/manifests.ts";
import type { Json } from "../../support/server.ts";
import type { TestFleet } from "../../support/test-fleet.ts";

/** Lets a suite put questions to member1's agent, as another hub replica would. */
export function agentCalls(t: TestFleet) {
  let authority: Authority;

  beforeAll(async () => {
    authority = await Authority.load(await connect({ kubeconfig: t.hub.cluster.kubeconfig }, "test"));
  });

  async function relay(address: string, tls: Tls, question: Question): Promise<Json[]> {
    const client = dial(RelayServiceClient, parseDialAddress(address), { ca: authority.bundle, ...tls });
    return Array.fromAsync(client.relay({ cluster: "member1", question })).finally(() => client.close());
  }

  /** A Work in member1, for the length of the test. */
  async function addWork(name: string, manifests: Json[]) {
    const key = `karmada-es-member1/${name}`;
    await t.hub.create(work("member1", name, manifests));
    onTestFinished(async () => {
      await t.hub.delete("Work", key);
      await t.hub.untilGone("Work", key);
    });
    await t.hub.untilCondition("Work", key, { type: "Applied", status: "True" });
  }

  return { asReplica: () => authority.issueReplica(60_000), relay, addWork };
}
