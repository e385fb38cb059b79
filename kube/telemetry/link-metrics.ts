import { Counter } from "prom-client";

/** What the hub and the agent both count of the link between them. */

const bytes = new Counter({
  name: "towline_link_bytes_total",
  help: "Bytes on the connections between hub and agents, with TLS and without packet headers.",
  labelNames: ["direction"],
});
const [received, sent] = [bytes.labels("received"), bytes.labels("sent")];

export function countTraffic(receivedBytes: number, sentBytes: number): void {
  received.inc(receivedBytes);
  sent.inc(sentBytes);
}
countTraffic(0, 0);

export const linkTimeouts = new Counter({
  name: "towline_link_timeouts_total",
  help: "Streams that this process ended because the other end was silent.",
});

export const resumedBytes = new Counter({
  name: "towline_link_resumed_bytes_total",
  help: "Bytes of large messages that did not have to be sent again after a cut.",
});
