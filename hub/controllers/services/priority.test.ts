import { expect, test } from "vitest";
import { Finalizer } from "../../../kube/api/keys.ts";
import { PROTOCOL_VERSION } from "../../../kube/api/stream.ts";
import type { SyncResponse } from "../../../proto/towline/v1/agent.ts";
import { Session } from "../../gateway/session.ts";
import { groupOfWork } from "../../model/fairness.ts";
import type { WorkEntry } from "../../model/work.ts";
import { planImport } from "./plan.ts";

test("on a full stream, endpoints overtake new Works, and take turns with changed ones", async () => {
  const works = new Map<string, WorkEntry>();
  const put = (name: string, annotations = {}) => {
    const metadata = { name, uid: name, generation: 2, annotations, finalizers: [Finalizer.work] };
    works.set(name, { metadata, specJson: "{}", specHash: "spec", status: undefined });
  };
  const sent: SyncResponse[] = [];
  let drain = () => {};
  const sink = {
    write(message: SyncResponse) {
      sent.push(message);
      return false;
    },
    on(_: "drain", listener: () => void) {
      drain = listener;
    },
  };
  const ignore = () => {};
  const session = new Session({ cluster: "east", registrationId: "id" }, sink, {
    works: () => [...works.values()],
    work: (name) => works.get(name),
    memberId: () => "member",
    isLeaving: () => false,
    onReport: ignore,
    onStatus: ignore,
    onRemoved: ignore,
    onExport: ignore,
    groupOf: ({ metadata }) => groupOfWork(undefined, metadata),
  });
  put("new");
  put("changed");
  const hello = { protocol: PROTOCOL_VERSION, capabilities: [], version: "test", memberId: "member" };
  const entries = ["changed", "edited"].map((name) => ({ name, uid: name, generation: 1, hash: "old" }));
  session.receive({ message: { $case: "hello", value: hello } });
  session.receive({ message: { $case: "digest", value: { entries, last: true } } });
  session.claim();
  await Promise.resolve();
  expect(sent).toHaveLength(1);

  const [draft] = planImport("shop/web", {}, []).values();
  for (const name of ["slice-1", "slice-2", "slice-3"]) {
    put(name, draft?.annotations);
    session.workChanged(name);
  }
  put("edited");
  session.workChanged("edited");
  session.askForSlices({ namespace: "shop", service: "web", slices: [] });
  for (let turn = 0; turn < 10; turn++) drain();

  expect(sent.map(({ message }) => (message?.$case === "work" ? message.value.name : message?.$case))).toEqual([
    "hello",
    "digest",
    "slicesWanted",
    "changed",
    "slice-1",
    "edited",
    "slice-2",
    "slice-3",
    "new",
  ]);
  expect(sent[4]?.message?.value).toMatchObject({ urgent: true });
});
