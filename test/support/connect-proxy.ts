import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { pipeline } from "node:stream";

/** An HTTP proxy on loopback that notes each CONNECT, and leads it to one loopback port whatever it asks for. */
export async function startConnectProxy(targetPort: number) {
  const requests: { target?: string; authorization?: string }[] = [];
  const server = createServer().on("connect", (request, client) => {
    requests.push({ target: request.url, authorization: request.headers["proxy-authorization"] });
    client.write("HTTP/1.1 200 Connection Established\r\n\r\n");
    const upstream = connect(targetPort, "127.0.0.1");
    pipeline(client, upstream, client, () => {
      client.destroy();
      upstream.destroy();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { port: (server.address() as AddressInfo).port, requests, close: () => void server.close() };
}
