import { createHash } from "node:crypto";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { parseDocument } from "yaml";
import { codeOf, FleetError } from "../../common/errors";
import { isPlainObject } from "../../common/json";
import { decodeText, expandHome, quote } from "../../common/text";
import { toYaml } from "../../common/yaml";
import type { Kind, LiveObject, Manifest, ObjectRef } from "../../clients/kubernetes/objects";
import type { Store } from "./store";

const LONGEST_FILE_STEM = 200;

/** Keeps each object in one file, `<kind>_<namespace>_<name>.yaml`. */
export class DirectoryStore implements Store {
  readonly kind = "directory";

  constructor(
    private readonly directory: string,
    private readonly objectKind: Kind,
  ) {}

  async get(ref: ObjectRef): Promise<LiveObject | undefined> {
    const text = await this.textOf(ref);
    if (text === undefined) return undefined;
    const document = parseDocument(text);
    const object: unknown = document.errors.length === 0 ? document.toJS() : undefined;
    if (isPlainObject(object) && isPlainObject(object.metadata)) return asLive(object as Manifest, ref);
    throw new FleetError(`${quote(this.pathOf(ref))} is not a manifest. Remove the file, and it is written again.`);
  }

  async put(manifest: Manifest): Promise<LiveObject> {
    const object = { apiVersion: this.objectKind.apiVersion, kind: this.objectKind.kind, ...manifest };
    const text = toYaml(object);
    const path = this.pathOf(manifest.metadata);
    if (text !== (await this.textOf(manifest.metadata))) {
      await this.attempt(path, async () => {
        await mkdir(dirname(path), { recursive: true });
        await writeFile(`${path}.tmp`, text);
        await rename(`${path}.tmp`, path);
      });
    }
    return asLive(object, manifest.metadata);
  }

  putStatus(object: LiveObject): Promise<LiveObject> {
    return Promise.resolve(object);
  }

  delete({ metadata }: LiveObject): Promise<void> {
    const path = this.pathOf(metadata);
    return this.attempt(path, () => rm(path, { force: true }));
  }

  pathOf({ name, namespace }: ObjectRef): string {
    const stem = [this.objectKind.kind.toLowerCase(), namespace, name].filter(Boolean).join("_");
    const digest = (): string => createHash("sha256").update(stem).digest("hex").slice(0, 16);
    const fitting = stem.length > LONGEST_FILE_STEM ? `${stem.slice(0, LONGEST_FILE_STEM)}_${digest()}` : stem;
    return join(expandHome(this.directory), `${fitting}.yaml`);
  }

  private textOf(ref: ObjectRef): Promise<string | undefined> {
    const path = this.pathOf(ref);
    return this.attempt(path, () =>
      readFile(path).then(decodeText, (error: unknown) => {
        if (codeOf(error) !== "ENOENT") throw error;
        return undefined;
      }),
    );
  }

  private async attempt<T>(path: string, action: () => Promise<T>): Promise<T> {
    try {
      return await action();
    } catch (error) {
      throw new FleetError(
        `cluster.renderYamlToDirectory is ${quote(this.directory)}, but ${quote(path)} cannot be used ` +
          `(${String(codeOf(error))}). Choose a folder that can be written.`,
      );
    }
  }
}

/** A file's object has none of the fields that a server would give it. */
function asLive(manifest: Manifest, ref: ObjectRef): LiveObject {
  const metadata = {
    ...manifest.metadata,
    name: ref.name,
    namespace: ref.namespace,
    uid: "",
    resourceVersion: "",
    creationTimestamp: "",
  };
  return { apiVersion: "", kind: "", ...manifest, metadata };
}
