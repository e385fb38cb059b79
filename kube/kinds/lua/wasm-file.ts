import { createRequire } from "node:module";

/** Where the engine lies in a checkout. In a bundle, hack/build/lua.ts puts another module in this one's place. */
export const WASM_FILE: string = createRequire(import.meta.url).resolve("wasmoon/dist/glue.wasm");
