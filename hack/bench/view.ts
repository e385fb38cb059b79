import type { Api } from "../fleet/api.ts";

interface Listed {
  readonly metadata: { readonly name: string; readonly resourceVersion: string };
}

const WAIT_LIMIT_MS = 900_000;

/** A collection as its API server's watch shows it. Only a summary of each object is kept. */
export class View<T> {
  readonly objects = new Map<string, T>();
  readonly #path: string;
  readonly #checks = new Set<() => void>();
  #failure: Error | undefined;

  private constructor(path: string) {
    this.#path = path;
  }

  /** It follows until the API server goes. */
  static async open<Raw, T>(api: Api, path: string, summarize: (object: Raw) => T): Promise<View<T>> {
    const view = new View<T>(path);
    const list: Listed & { items: (Raw & Listed)[] } = JSON.parse(await api.text("GET", path));
    for (const item of list.items) view.objects.set(item.metadata.name, summarize(item));
    const follow = async (): Promise<never> => {
      for (let version = list.metadata.resourceVersion; ; ) {
        for await (const { type, object } of api.watch<Raw & Listed>(path, version)) {
          version = object.metadata.resourceVersion;
          if (type === "DELETED") view.objects.delete(object.metadata.name);
          else view.objects.set(object.metadata.name, summarize(object));
          for (const check of view.#checks) check();
        }
      }
    };
    follow().catch((cause: unknown) => {
      view.#failure = new Error(`the watch of ${path} broke`, { cause });
      for (const check of view.#checks) check();
    });
    return view;
  }

  /** Resolves at the first event after which `holds`. */
  until(holds: (objects: ReadonlyMap<string, T>) => boolean): Promise<void> {
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    const late = (): void => reject(new Error(`waited ${WAIT_LIMIT_MS / 1000} s for a change in ${this.#path}`));
    const timer = setTimeout(late, WAIT_LIMIT_MS);
    const check = (): void => {
      if (this.#failure) reject(this.#failure);
      else if (holds(this.objects)) resolve();
    };
    this.#checks.add(check);
    check();
    return promise.finally(() => {
      clearTimeout(timer);
      this.#checks.delete(check);
    });
  }
}
