import { createContext, Script } from "node:vm";
import type { Library } from "./library.ts";
import { PRELUDE } from "./prelude.ts";
import { BadValue, Values } from "./values.ts";
import { type LuaApi, LuaType, type Pointer, REGISTRY_INDEX, type Wasm } from "./wasm.ts";

export interface Limits {
  readonly instructions: number;
  readonly memoryBytes: number;
  /** For what takes long in few instructions, such as a pattern that backtracks. */
  readonly timeMs: number;
}

export const LIMITS: Limits = { instructions: 2_000_000, memoryBytes: 32 * 2 ** 20, timeMs: 500 };

export interface Call {
  readonly script: string;
  /** The global function to call. */
  readonly name: string;
  /** Without them, the script is only checked: it must load, and define the function. */
  readonly args?: readonly unknown[];
  readonly results?: number;
  /** Objects that the result is like. See `Values.read`. */
  readonly models?: readonly unknown[];
  readonly library: Library;
}

export class ScriptFailure extends Error {
  readonly line: number | undefined;
  /** The limit that the script ran into, if that is why it failed. */
  readonly limit: keyof Limits | undefined;

  constructor(message: string, line?: number, limit?: keyof Limits) {
    super(message);
    this.line = line;
    this.limit = limit;
  }
}

const CHUNK = "script";
const POSITION = /^(script|prelude):(\d+): /;
const MAX_MESSAGE_LENGTH = 300;
const COUNT_HOOK = 8;
/** Where `currentline` and `source` lie in a `lua_Debug`, in words of four bytes, and a size that holds one. */
const DEBUG = { source: 4, line: 6, bytes: 256 };
const MAX_FRAMES = 50;
const ALL_RESULTS = -1;

/**
 * Makes the prelude's `framed`, which wraps a Lua function in a C one. `return f(x)` drops the script's frame if `f` is
 * written in Lua, and an error in `f` would then have no line.
 */
function framer(api: LuaApi): Pointer {
  const callUpvalue = api.addFunction((state) => {
    api._lua_pushvalue(state, REGISTRY_INDEX - 1);
    api._lua_rotate(state, 1, 1);
    api._lua_callk(state, api._lua_gettop(state) - 1, ALL_RESULTS, 0, 0);
    return api._lua_gettop(state);
  }, "ii");
  return api.addFunction((state) => {
    api._lua_pushcclosure(state, callUpvalue, 1);
    return 1;
  }, "ii");
}

/**
 * Runs scripts in one Lua engine, one call at a time. Each call starts from the same copy of the engine's memory. So no
 * call sees what another did, and one can be abandoned at any point: a limit is a JavaScript exception, or V8's own
 * timeout, and Lua's `pcall` catches neither.
 */
export class Sandbox {
  readonly #api: LuaApi;
  readonly #limits: Limits;
  readonly #state: Pointer;
  readonly #afresh: (work: () => void) => void;
  readonly #text: Record<"chunk" | "textOnly" | "lineInfo", Pointer>;
  readonly #debug: Pointer;
  readonly #onInstructions: Pointer;
  readonly #onError: Pointer;
  /** Only code that is entered through `node:vm` can be given a timeout. This context isolates nothing. */
  readonly #timed = { context: createContext({ run: undefined }), entry: new Script("run()") };
  #values: Values;
  #library: Library = {};
  #usedBytes = 0;
  #errorLine: number | undefined;

  constructor({ api, snapshot }: Wasm, limits: Limits = LIMITS) {
    this.#api = api;
    this.#limits = limits;
    const allocator = api.addFunction((_, block, had, size) => this.#allocate(block, had, size), "iiiii");
    const state = api._lua_newstate(allocator, 0);
    this.#state = state;
    this.#values = new Values(api, state);
    this.#debug = api._realloc(0, DEBUG.bytes);
    this.#text = { chunk: this.#keep(`=${CHUNK}`), textOnly: this.#keep("t"), lineInfo: this.#keep("Sl") };
    this.#onInstructions = api.addFunction(() => {
      throw this.#overrun("instructions");
    }, "vii");
    this.#onError = api.addFunction(() => {
      this.#errorLine = this.#line();
      return 1;
    }, "ii");

    api._luaopen_base(state);
    for (const name of ["table", "string", "math", "os"] as const) {
      api._lua_settop(state, 0);
      api[`_luaopen_${name}`](state);
      this.#values.withText(name, (at) => api._lua_setglobal(state, at));
    }
    api._lua_settop(state, 0);
    this.#load(PRELUDE, this.#keep("=prelude"));
    api._lua_pushcclosure(
      state,
      api.addFunction(() => this.#host(), "ii"),
      0,
    );
    api._lua_pushcclosure(state, framer(api), 0);
    this.#check(api._lua_pcallk(state, 2, 0, 0, 0, 0));
    // A block this large comes from the heap's end, so all that is in use lies before it.
    const end = api._realloc(0, 2 ** 20);
    api._free(end);
    this.#afresh = snapshot(end + 64);
  }

  /** Returns the function's results as JSON, or why there are none. */
  run(call: Call): unknown[] | ScriptFailure {
    const { context, entry } = this.#timed;
    let outcome: unknown[] | ScriptFailure = [];
    this.#afresh(() => {
      this.#usedBytes = 0;
      this.#errorLine = undefined;
      this.#library = call.library;
      this.#values = new Values(this.#api, this.#state);
      context.run = () => this.#run(call);
      try {
        // A large object takes a while to convert, which is not the script's doing and so is not timed.
        this.#api._lua_pushcclosure(this.#state, this.#onError, 0);
        for (const arg of call.args ?? []) this.#values.push(arg);
        outcome = entry.runInContext(context, { timeout: this.#limits.timeMs, displayErrors: false });
      } catch (error) {
        outcome = this.#failureOf(error);
      }
    });
    return outcome;
  }

  #failureOf(error: unknown): ScriptFailure {
    if (error instanceof ScriptFailure) return error;
    if (error instanceof BadValue) return new ScriptFailure(error.message);
    if ((error as NodeJS.ErrnoException).code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return this.#overrun("timeMs");
    return new ScriptFailure(`the Lua engine stopped: ${String(error)}`, this.#line());
  }

  /** The stack holds the error handler, and then the arguments. */
  #run({ script, name, args, results = 1, models }: Call): unknown[] {
    const [api, state, values] = [this.#api, this.#state, this.#values];
    api._lua_sethook(state, this.#onInstructions, COUNT_HOOK, this.#limits.instructions);
    this.#load(script, this.#text.chunk);
    this.#check(api._lua_pcallk(state, 0, 0, 1, 0, 0));
    if (values.withText(name, (at) => api._lua_getglobal(state, at)) !== LuaType.function) {
      throw new ScriptFailure(`the script defines no function ${name}`);
    }
    if (!args) return [];
    api._lua_rotate(state, 2, 1);
    this.#check(api._lua_pcallk(state, args.length, results, 1, 0, 0));
    return Array.from({ length: results }, (_, at) => values.read(at + 2, models));
  }

  #keep(text: string): Pointer {
    const at = this.#api._realloc(0, text.length + 1);
    this.#api.HEAPU8.set(Buffer.from(`${text}\0`), at);
    return at;
  }

  #load(script: string, name: Pointer): void {
    const { textOnly } = this.#text;
    this.#check(
      this.#values.withText(script, (at, size) => this.#api._luaL_loadbufferx(this.#state, at, size, name, textOnly)),
    );
  }

  /** Throws the error that a call to Lua has left on the stack, if it failed. */
  #check(status: number): void {
    if (status === 0) return;
    const top = this.#api._lua_gettop(this.#state);
    const isText = this.#api._lua_type(this.#state, top) === LuaType.string;
    const message = isText ? String(this.#values.read(top)) : "the script raised an error that is not a string";
    const [position = "", chunk, line] = POSITION.exec(message) ?? [];
    const text = message.slice(position.length, position.length + MAX_MESSAGE_LENGTH).replace(/\p{Cc}+/gu, " ");
    throw new ScriptFailure(text.toWellFormed(), chunk === CHUNK ? Number(line) : this.#errorLine);
  }

  #allocate(block: Pointer, had: number, size: number): Pointer {
    // For a new block, `had` is a type and no size.
    this.#usedBytes += (size >>> 0) - (block === 0 ? 0 : had);
    if (this.#usedBytes > this.#limits.memoryBytes) throw this.#overrun("memoryBytes");
    if (size !== 0) return this.#api._realloc(block, size);
    this.#api._free(block);
    return 0;
  }

  #overrun(limit: keyof Limits): ScriptFailure {
    const { instructions, memoryBytes, timeMs } = this.#limits;
    const what = {
      instructions: `ran more than ${instructions.toLocaleString("en")} instructions`,
      memoryBytes: `used more than ${memoryBytes / 2 ** 20} MiB of memory`,
      timeMs: `ran longer than ${timeMs} ms`,
    };
    return new ScriptFailure(`the script ${what[limit]}`, this.#line(), limit);
  }

  /** The line that the script has reached. An abandoned call leaves its frames as they were, so it has one too. */
  #line(): number | undefined {
    const [api, state, debug] = [this.#api, this.#state, this.#debug];
    try {
      for (let level = 0; level < MAX_FRAMES && api._lua_getstack(state, level, debug); level++) {
        api._lua_getinfo(state, this.#text.lineInfo, debug);
        const source = api.HEAPU32[debug / 4 + DEBUG.source] as number;
        const isScript = Buffer.from(api.HEAPU8.buffer, source + 1, CHUNK.length).toString() === CHUNK;
        if (isScript) return api.HEAPU32[debug / 4 + DEBUG.line];
      }
    } catch {
      // It was stopped while Lua was moving its stack, so the frames cannot be read.
    }
    return undefined;
  }

  /** Called from Lua with a function's name and arguments. Leaves whether it worked, and its result or why not. */
  #host(): number {
    const values = this.#values;
    let answer: [boolean, unknown];
    try {
      const [name, ...args] = Array.from({ length: this.#api._lua_gettop(this.#state) }, (_, at) =>
        values.read(at + 1),
      );
      answer = [true, this.#library[String(name)]?.(...args)];
    } catch (error) {
      if (!(error instanceof BadValue)) throw error;
      answer = [false, error.message];
    }
    for (const value of answer) values.push(value);
    return answer.length;
  }
}
