import { expect, test } from "vitest";
import { groupKey } from "../model/peers.ts";
import { PeerIndex } from "./peers.ts";

const KEY = groupKey("shop", "antiAffinityGroup", "app=x");
const planFor = (name) => ({
  namespace: "shop",
  spec: { workloadAffinityGroups: { antiAffinityGroup: "app=x" }, clusters: [{ name }] },
});

test("a plan counts until it is stored or its term ends, and peers hear of one that is given up", () => {
  const [index, term, heard] = [new PeerIndex({ find: () => [], subscribe() {} }), new AbortController(), []];
  const seen = () => index.membersOf(KEY).map(({ spec }) => spec.clusters[0].name);
  index.open(term.signal, (key) => heard.push(key));
  index.reserve("web", planFor("a"));
  index.reserve("web", planFor("a"));
  expect([seen(), heard]).toEqual([["a"], []]);
  index.reserve("web", planFor("b"));
  expect([seen(), heard]).toEqual([["b"], [KEY]]);
  index.release("web");
  expect([seen(), heard]).toEqual([[], [KEY]]);
  index.reserve("web", planFor("c"));
  term.abort();
  expect(seen()).toEqual([]);
});
