import * as pulumi from "@pulumi/pulumi";
import { setImmediate } from "node:timers/promises";
import { formatPath, isPlainObject, type JsonObject, type Path } from "../provider/common/json";
import type { Hints } from "../provider/lifecycle/check";
import { withInputAt } from "./inputs";

/** An argument that names another resource's object, perhaps by a plain string, which Pulumi sees no dependency in. */
export interface Reference {
  className: string;
  path: Path;
  /** The name is not an object's. It stands for the resource that has it at `path` too, and has a value here. */
  providedBy?: Path;
}

interface Order {
  dependsOn: pulumi.Resource[];
  cycle?: Hints["cycle"];
}

/** One resource of the program. */
export class Entry {
  resource?: pulumi.Resource;
  name?: string;
  private waitsFor?: Entry;

  constructor(
    className: string,
    logicalName: string,
    private readonly args: JsonObject,
  ) {
    // A name that comes from another resource is learnt when it is known, so that looking one up never waits.
    void withInputAt(args, ["metadata", "name"], (name) => {
      this.name = typeof name === "string" && name ? name : logicalName;
      entriesNamed(className, this.name).push(this);
    });
  }

  /** The resource that `reference` names, to depend on, or else the ring that this would close. */
  async follow({ className, path, providedBy }: Reference): Promise<Order> {
    const group = providedBy ? `${className} ${formatPath(path)}` : className;
    if (providedBy) {
      const offer = (name: unknown): void => void entriesNamed(group, String(name)).push(this);
      void withInputAt(this.args, providedBy, (value) => (value ? withInputAt(this.args, path, offer) : undefined));
    }
    let name: unknown;
    // `isSecret` is the one public promise that settles with an Output, whether or not its value is known.
    await pulumi.isSecret(pulumi.output(withInputAt(this.args, path, (value) => void (name = value))));
    // The rest of the program runs first, so the order of declarations does not matter.
    await setImmediate();

    const candidates = typeof name === "string" ? entriesNamed(group, name) : [];
    const target = candidates.find((other) => other.placement() === this.placement()) ?? candidates[0];
    if (!target?.resource || target === this || (providedBy && candidates.includes(this))) return { dependsOn: [] };

    const names = [this.name ?? ""];
    for (let next: Entry | undefined = target; next; next = next.waitsFor) {
      names.push(next.name ?? "");
      if (next === this) return { dependsOn: [], cycle: { field: formatPath(path), names } };
    }
    this.waitsFor = target;
    return { dependsOn: [target.resource] };
  }

  /** Tells apart objects of one name in several clusters or namespaces, as far as plain values can. */
  private placement(): string {
    const { cluster, metadata } = this.args;
    const values = [cluster, metadata].flatMap((part) =>
      isPlainObject(part) ? [part.kubeconfig, part.context, part.namespace] : [],
    );
    return values.filter((value) => typeof value === "string").join("\n");
  }
}

/** Kept by stack, since the Automation API and Pulumi's mocks run many programs in one process. */
const programs = new WeakMap<object, Map<string, Entry[]>>();

function entriesNamed(className: string, name: string): Entry[] {
  const program = pulumi.runtime.getStackResource() ?? programs;
  const entries = programs.get(program) ?? new Map<string, Entry[]>();
  programs.set(program, entries);
  const key = `${className} ${name}`;
  const named = entries.get(key) ?? [];
  entries.set(key, named);
  return named;
}
