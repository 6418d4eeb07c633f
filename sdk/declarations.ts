import * as pulumi from "@pulumi/pulumi";
import { setImmediate } from "node:timers/promises";
import { formatPath, isPlainObject, type JsonObject, type Path } from "../provider/common/json";
import type { Hints } from "../provider/framework/operations/program";
import { clusterKeyOf } from "./cluster";
import { resourcesIn, settledAt, withInputAt } from "./inputs";
import { perProgram } from "./program";

/** An argument that names another resource's object, perhaps by a plain string, which Pulumi sees no dependency in. */
export interface Reference {
  className: string;
  path: Path;
  /** The name is not an object's. It stands for the resource that has it at `path` too, and has a value at one of these. */
  providedBy?: Path[];
}

interface Dependency {
  dependsOn: pulumi.Resource[];
  cycle?: Hints["cycle"];
}

export const declarationOf = new WeakMap<pulumi.Resource, Declaration>();

/** Components of this package that pass all that they wait for on to their children. */
export const transparentParents = new WeakSet<pulumi.Resource>();

/** One resource of the program, as a node in the graph of what depends on what. */
export class Declaration {
  readonly clusterKey: string;
  private resource?: pulumi.Resource;
  private name?: string;
  private readonly dependencies: Declaration[];
  /** A dependency that was matched by name alone, and may well be in another cluster or namespace. */
  private guessed?: Declaration;
  private hasDependents = false;
  private order?: Promise<Dependency>;
  private dependsOnForeign?: Promise<boolean>;

  constructor(
    className: string,
    logicalName: string,
    private readonly args: JsonObject,
    private readonly options: pulumi.CustomResourceOptions,
  ) {
    this.clusterKey = clusterKeyOf(args.cluster);
    this.dependencies = resourcesIn([args, options.dependsOn, options.parent]).flatMap(
      (resource) => declarationOf.get(resource) ?? [],
    );
    for (const dependency of this.dependencies) dependency.hasDependents = true;
    // A name that comes from another resource is learnt when it is known, so that looking one up never waits.
    void withInputAt(args, ["metadata", "name"], (name) => {
      this.name = typeof name === "string" && name ? name : logicalName;
      declarationsNamed(className, this.name).push(this);
    });
  }

  attach(resource: pulumi.Resource): void {
    this.resource = resource;
    declarationOf.set(resource, this);
  }

  /** Whether it waits for none of this package's resources. It is final once `isDependent` has settled. */
  get standsAlone(): boolean {
    return this.dependencies.length === 0;
  }

  /** Whether it is `other`, or depends on it through this package's resources. */
  waitsFor(other: Declaration): boolean {
    return this.findChainTo(other) !== undefined;
  }

  /** Whether it waits for something that is not this package's, such as the chart that installs a CRD. */
  isDependent(): Promise<boolean> {
    const decide = async ({ dependsOn, parent }: pulumi.CustomResourceOptions): Promise<boolean> => {
      await this.order;
      const awaited = [dependsOn && (await settledAt(dependsOn)), parent]
        .flat()
        .filter((other) => pulumi.Resource.isInstance(other));
      if (awaited.some((other) => !declarationOf.has(other) && !transparentParents.has(other))) return true;
      return (await Promise.all(this.dependencies.map((dependency) => dependency.isDependent()))).includes(true);
    };
    return (this.dependsOnForeign ??= Promise.resolve(this.options).then(decide));
  }

  /** The resource that `reference` names, to depend on, or else the cycle that this would close. */
  follow(reference: Reference): Promise<Dependency> {
    return (this.order = this.lookUp(reference));
  }

  private async lookUp({ className, path, providedBy }: Reference): Promise<Dependency> {
    const group = providedBy ? `${className} ${formatPath(path)}` : className;
    if (providedBy) {
      const offer = (name: unknown): void => void declarationsNamed(group, String(name)).push(this);
      for (const field of providedBy)
        void withInputAt(this.args, field, (value) => (value ? withInputAt(this.args, path, offer) : undefined));
    }
    const name = await settledAt(this.args, path);
    // The rest of the program runs first, so the order of declarations does not matter.
    await setImmediate();

    const candidates = typeof name === "string" ? declarationsNamed(group, name) : [];
    // Two spellings may name one cluster, so a resource of that name elsewhere is still worth waiting for.
    const match = candidates.find((other) => other.location() === this.location());
    const target = match ?? candidates[0];
    if (!target?.resource || target === this || (providedBy && candidates.includes(this))) return { dependsOn: [] };

    const cycle = this.hasDependents ? target.findChainTo(this) : undefined;
    if (cycle) {
      const isCertain = match && cycle.every(({ guessed }, index) => !guessed || guessed !== cycle[index + 1]);
      const names = [this, ...cycle].map((declaration) => declaration.name ?? "…");
      return { dependsOn: [], cycle: isCertain ? { path, names } : undefined };
    }
    this.dependencies.push(target);
    this.guessed = match ? undefined : target;
    target.hasDependents = true;
    return { dependsOn: [target.resource] };
  }

  /** The declarations through which this one depends on `goal`, both included. */
  private findChainTo(goal: Declaration): Declaration[] | undefined {
    const cameFrom = new Map<Declaration, Declaration | undefined>([[this, undefined]]);
    for (const declaration of cameFrom.keys()) {
      for (const next of declaration.dependencies) if (!cameFrom.has(next)) cameFrom.set(next, declaration);
    }
    const chain: Declaration[] = [];
    for (let step = cameFrom.has(goal) ? goal : undefined; step; step = cameFrom.get(step)) chain.unshift(step);
    return chain.length > 0 ? chain : undefined;
  }

  /** Tells apart objects of one name in several clusters, or in namespaces that are given as plain values. */
  private location(): string {
    const namespaces = [this.args.cluster, this.args.metadata].map((part) => isPlainObject(part) && part.namespace);
    return [this.clusterKey, ...namespaces.filter((namespace) => typeof namespace === "string")].join("\n");
  }
}

const declarationsOfProgram = perProgram(() => new Map<string, Declaration[]>());

function declarationsNamed(className: string, name: string): Declaration[] {
  const declarations = declarationsOfProgram();
  const key = `${className} ${name}`;
  const named = declarations.get(key) ?? [];
  declarations.set(key, named);
  return named;
}
