// Every image is made from programs on this machine, so that nothing is pulled.
import { createHash } from "node:crypto";
import { chmodSync, mkdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { entryDir, fillEntry } from "../../bootstrap/cache.mjs";
import { progress } from "../../bootstrap/progress.mjs";
import { ROOT } from "../../checkout.mjs";
import { run } from "../provider.ts";

export interface ImageArchive {
  readonly reference: string;
  readonly file: string;
}

const SCRIPT = join(import.meta.dirname, "build-image.sh");
export const BUSYBOX = "/bin/busybox";

/** An image that has one program on its PATH. It is cached until that program or this file changes. */
export async function programImage(name: string, program: string): Promise<ImageArchive> {
  const { size, mtimeMs } = statSync(program);
  const inputs = [program, size, mtimeMs, readFileSync(import.meta.filename, "utf8"), readFileSync(SCRIPT, "utf8")];
  const entry = `image-${name}-${createHash("sha256").update(inputs.join("\0")).digest("hex").slice(0, 12)}`;
  const image = { reference: `localhost/${name}:e2e`, file: join(entryDir(entry), "image.tar") };
  await fillEntry(entry, async (dir) => {
    progress(`Building ${image.reference}`);
    const context = join(dir, "context");
    await layOut(join(context, "root"), name, program);
    const lines = ["FROM scratch", "COPY root/ /", "ENV PATH=/usr/local/bin"];
    // With this command, BusyBox also serves as every pod's pause container.
    if (program === BUSYBOX) lines.push('CMD ["sleep", "inf"]');
    writeFileSync(join(context, "Dockerfile"), lines.join("\n"));
    await run(["bash", SCRIPT, context, image.reference, image.file]);
    rmSync(context, { recursive: true });
  });
  return image;
}

/** Builds the project's own Dockerfile on `base`. */
export async function towlineImage(base: ImageArchive, dir: string): Promise<ImageArchive> {
  const image = { reference: "localhost/towline:e2e", file: join(dir, "towline.tar") };
  await run(["bash", SCRIPT, ROOT, image.reference, image.file, base.file]);
  return image;
}

async function layOut(root: string, name: string, program: string): Promise<void> {
  const bin = join(root, "usr/local/bin");
  await run(["install", "-D", program, join(bin, name)]);
  mkdirSync(join(root, "tmp"));
  chmodSync(join(root, "tmp"), 0o1777);

  for (const library of await librariesOf(program)) {
    // A program that brings its own libraries finds them in ../lib.
    const place = /^(\/usr)?\/lib/.test(library) ? library : join("usr/local/lib", basename(library));
    await run(["install", "-D", library, join(root, place)]);
  }

  if (program !== BUSYBOX) return;
  const applets = (await run([BUSYBOX, "--list"])).trim().split("\n");
  for (const applet of applets) if (applet !== name) symlinkSync(name, join(bin, applet));
}

async function librariesOf(program: string): Promise<string[]> {
  // ldd fails on a static program.
  const linked = await run(["ldd", program]).catch(() => undefined);
  if (linked === undefined) return [];
  // One that is position-independent needs the loader even if it needs no library, and then ldd does not name it.
  return linked.match(/\/\S+/g) ?? (await librariesOf("/bin/sh"));
}
