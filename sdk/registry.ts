import * as pulumi from "@pulumi/pulumi";
import { setImmediate } from "node:timers/promises";
import { formatPath, isPlainObject, type JsonObject, type Path } from "../provider/common/json";
import type { Hints } from "../provider/framework/operations/program";
import { resourcesIn, settledAt, withInputAt } from "./inputs";
import { perProgram } from "./program";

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

const entryOf = new WeakMap<pulumi.Resource, Entry>();

/** Components that wait for nothing that their children are not told of. */
export const plainGroups = new WeakSet<pulumi.Resource>();

/** One resource of the program. */
export class Entry {
  private resource?: pulumi.Resource;
  private name?: string;
  /** The entries that it waits for. */
  private readonly needs: Entry[];
  private isNeeded = false;
  private following?: Promise<Order>;
  private waitsForOthers?: Promise<boolean>;

  constructor(
    className: string,
    logicalName: string,
    private readonly args: JsonObject,
    private readonly options: pulumi.CustomResourceOptions,
  ) {
    this.needs = resourcesIn([args, options.dependsOn, options.parent]).flatMap(
      (resource) => entryOf.get(resource) ?? [],
    );
    for (const entry of this.needs) entry.isNeeded = true;
    // A name that comes from another resource is learnt when it is known, so that looking one up never waits.
    void withInputAt(args, ["metadata", "name"], (name) => {
      this.name = typeof name === "string" && name ? name : logicalName;
      entriesNamed(className, this.name).push(this);
    });
  }

  attach(resource: pulumi.Resource): void {
    this.resource = resource;
    entryOf.set(resource, this);
  }

  /** Whether it waits for something that is not this package's, such as the chart that installs a CRD. */
  isDependent(): Promise<boolean> {
    const decide = async ({ dependsOn, parent }: pulumi.CustomResourceOptions): Promise<boolean> => {
      await this.following;
      const awaited = [dependsOn && (await settledAt(dependsOn)), parent]
        .flat()
        .filter((other) => pulumi.Resource.isInstance(other));
      if (awaited.some((other) => !entryOf.has(other) && !plainGroups.has(other))) return true;
      return (await Promise.all(this.needs.map((entry) => entry.isDependent()))).includes(true);
    };
    return (this.waitsForOthers ??= Promise.resolve(this.options).then(decide));
  }

  /** The resource that `reference` names, to depend on, or else the ring that this would close. */
  follow(reference: Reference): Promise<Order> {
    return (this.following = this.lookUp(reference));
  }

  private async lookUp({ className, path, providedBy }: Reference): Promise<Order> {
    const group = providedBy ? `${className} ${formatPath(path)}` : className;
    if (providedBy) {
      const offer = (name: unknown): void => void entriesNamed(group, String(name)).push(this);
      void withInputAt(this.args, providedBy, (value) => (value ? withInputAt(this.args, path, offer) : undefined));
    }
    const name = await settledAt(this.args, path);
    // The rest of the program runs first, so the order of declarations does not matter.
    await setImmediate();

    const candidates = typeof name === "string" ? entriesNamed(group, name) : [];
    const target = candidates.find((other) => other.placement() === this.placement()) ?? candidates[0];
    if (!target?.resource || target === this || (providedBy && candidates.includes(this))) return { dependsOn: [] };

    const ring = this.isNeeded ? target.wayTo(this) : undefined;
    if (ring)
      return {
        dependsOn: [],
        cycle: { path, names: [this, ...ring].map((entry) => entry.name ?? "…") },
      };
    this.needs.push(target);
    target.isNeeded = true;
    return { dependsOn: [target.resource] };
  }

  /** The entries through which this one waits for `goal`, both included. */
  private wayTo(goal: Entry): Entry[] | undefined {
    const cameFrom = new Map<Entry, Entry | undefined>([[this, undefined]]);
    for (const entry of cameFrom.keys()) {
      for (const next of entry.needs) if (!cameFrom.has(next)) cameFrom.set(next, entry);
    }
    const way: Entry[] = [];
    for (let step = cameFrom.has(goal) ? goal : undefined; step; step = cameFrom.get(step)) way.unshift(step);
    return way.length > 0 ? way : undefined;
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

const entriesOfProgram = perProgram(() => new Map<string, Entry[]>());

function entriesNamed(className: string, name: string): Entry[] {
  const entries = entriesOfProgram();
  const key = `${className} ${name}`;
  const named = entries.get(key) ?? [];
  entries.set(key, named);
  return named;
}
