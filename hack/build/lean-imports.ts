import type { Plugin } from "esbuild";
import { ROOT } from "../checkout.mjs";

/** What kube/client/ takes from undici. Its index would also load fetch, WebSocket, caches and mocks. */
const UNDICI = `
  import request from "undici/lib/api/api-request.js";
  import Dispatcher from "undici/lib/dispatcher/dispatcher.js";
  Dispatcher.prototype.request = request;
  export { default as buildConnector } from "undici/lib/core/connect.js";
  export { default as Pool } from "undici/lib/dispatcher/pool.js";
  export { default as ProxyAgent } from "undici/lib/dispatcher/proxy-agent.js";`;

/** An `import` reads every export, and reading `WebSocket` makes Node load its own copy of undici. */
const HTTP = 'module.exports = require("node:http");';

/** Keeps two imports from loading several MiB of code that no program runs. */
export const leanImports: Plugin = {
  name: "lean-imports",
  setup(build) {
    build.onResolve({ filter: /^undici$/ }, ({ importer }) =>
      /kube\/client\/[^/]+\.ts$/.test(importer) ? { namespace: "towline", path: "undici" } : undefined,
    );
    build.onLoad({ namespace: "towline", filter: /^undici$/ }, () => ({ contents: UNDICI, resolveDir: ROOT }));
    build.onResolve({ filter: /^(node:)?http$/ }, ({ kind }) =>
      kind === "import-statement" ? { namespace: "towline", path: "http" } : undefined,
    );
    build.onLoad({ namespace: "towline", filter: /^http$/ }, () => ({ contents: HTTP }));
  },
};
