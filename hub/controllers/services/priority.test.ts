import { expect, test } from "vitest";
import { Finalizer } from "../../../kube/api/keys.ts";
import { PROTOCOL_VERSION } from "../../../kube/api/stream.ts";
import type { SyncResponse } from "../../../proto/towline/v1/agent.ts";
import { Session } from "../../gateway/session.ts";
import type { WorkEntry } from "../../model/work.ts";
import { planImport } from "./plan.ts";

test("on a full stream, endpoint traffic overtakes new and changed Works", async () => {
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
  });
  put("new");
  put("changed");
  const hello = { protocol: PROTOCOL_VERSION, capabilities: [], version: "test", memberId: "member" };
  const entries = [{ name: "changed", uid: "changed", generation: 1, hash: "old" }];
  session.receive({ message: { $case: "hello", value: hello } });
  session.receive({ message: { $case: "digest", value: { entries, last: true } } });
  session.claim();
  await Promise.resolve();
  expect(sent).toHaveLength(1);

  const [draft] = planImport("shop/web", {}, []).values();
  put("imported", draft?.annotations);
  session.workChanged("imported");
  session.askForSlices({ namespace: "shop", service: "web", slices: [] });
  for (let turn = 0; turn < 10; turn++) drain();

  expect(sent.map(({ message }) => (message?.$case === "work" ? message.value.name : message?.$case))).toEqual([
    "hello",
    "digest",
    "imported",
    "slicesWanted",
    "changed",
    "new",
  ]);
  expect(sent[2]?.message?.value).toMatchObject({ urgent: true });
});
