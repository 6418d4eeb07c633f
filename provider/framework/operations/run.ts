import type { JsonObject, Path } from "../../common/json";
import { connect, type Kube } from "../../clients/kubernetes/connect";
import { qualifiedName } from "../../clients/kubernetes/objects";
import type { Connection } from "../../clients/kubernetes/source";
import type { CommonArgs } from "../schema/arguments";
import type { AnyDefinition, Log, Program } from "../definition";
import { refOf, type Resource, type Saved } from "../resource";
import { Concealer, secretPatterns, secretTexts } from "../schema/secrets";
import { throwOnUnknown } from "../unknown";
import { titleOf } from "../urn";

export type Severity = keyof Log;
export type Sink = (owner: string, severity: Severity, message: string) => void;

/** What one preview or deployment remembers between calls. None of it outlives the process. */
export class Run {
  readonly concealer = new Concealer();
  /** The id of the stack, as its program's first check tells it. A refresh and a destroy run no program. */
  stackId?: string;
  /** The URN that each resource had before an alias or a stack rename. */
  readonly formerOwners = new Map<string, string>();
  /** The state of each resource whose replacement is planned. */
  readonly replaced = new Map<string, Saved>();
  /** Resources for which the program names a mode that it did not name last time. */
  readonly namingMode = new Set<string>();
  /** Resources whose live checks have passed, and whether their object existed then. */
  readonly verified = new Map<string, { exists: boolean }>();

  private readonly values = new Map<string, unknown>();
  private readonly said = new Set<string>();
  private readonly declaredByOwner = new Map<string, Resource>();
  private readonly clusterKeys = new Map<string, number>();

  constructor(
    readonly definitions: readonly AnyDefinition[],
    private readonly sink: Sink,
  ) {}

  shared<T>(key: string, make: () => T): T {
    if (!this.values.has(key)) this.values.set(key, make());
    return this.values.get(key) as T;
  }

  /** Shares a read, but not its failure with those who ask later. */
  once<T>(key: string, read: () => Promise<T>): Promise<T> {
    return this.shared(key, () =>
      read().catch((error: unknown) => {
        this.forget(key);
        throw error;
      }),
    );
  }

  forget(key: string): void {
    this.values.delete(key);
  }

  connect({ kubeconfig, context }: Connection = {}): Promise<Kube> {
    return this.once(`connection ${this.clusterKey({ kubeconfig, context })}`, () => connect({ kubeconfig, context }));
  }

  logFor(owner: string): Log {
    const say = (severity: Severity, message: string): void => {
      // A replacement is checked twice, and would say everything twice.
      if (this.said.has(owner + message)) return;
      this.said.add(owner + message);
      this.sink(owner, severity, this.concealer.apply(`${titleOf(owner)}: ${message}`));
    };
    return {
      progress: (message) => this.sink(owner, "progress", this.concealer.apply(message)),
      info: (message) => say("info", message),
      warn: (message) => say("warn", message),
    };
  }

  secretPathsOf({ definition, secretPaths = [] }: Pick<Resource, "definition" | "secretPaths">): Path[] {
    return [...this.shared(`secrets ${definition.className}`, () => secretPatterns(definition.schema)), ...secretPaths];
  }

  concealSecretsOf(resource: Resource): void {
    for (const text of secretTexts(resource.args, this.secretPathsOf(resource))) this.concealer.add(text);
  }

  /** Records a checked resource, and returns another of the program that emits the same object, if there is one. */
  declare(resource: Resource, named: boolean): Resource | undefined {
    const { owner, definition } = resource;
    this.declaredByOwner.set(owner, resource).set(this.formerOwners.get(owner) ?? owner, resource);
    const siblings = this.declared(resource, definition.className);
    const key = named ? qualifiedName(refOf(resource)) : owner;
    const rival = siblings.get(key);
    if (rival && rival.owner !== owner) return rival;
    siblings.set(key, { ...resource, args: throwOnUnknown(resource.args) });
    return undefined;
  }

  /** A resource that is deleted although the program still declares it is being replaced. */
  successorOf(owner: string): Resource | undefined {
    return this.declaredByOwner.get(owner);
  }

  /** The arguments as the program wrote them. */
  givenOf({ owner, args }: Resource): JsonObject {
    return this.declaredByOwner.get(owner)?.given ?? args;
  }

  /** The id to write beside the owner. A deployed resource keeps what it has until its URN or its stack's id changes. */
  stackIdFor({ owner }: Resource, previous?: Saved): string | undefined {
    const isUnstamped = previous?.owner === owner && previous.stackId === undefined;
    return isUnstamped ? undefined : (this.stackId ?? previous?.stackId);
  }

  /** The resource being replaced, if its successor inherits its cluster and its mode. */
  predecessorOf(owner: string): Saved | undefined {
    const replaced = this.replaced.get(owner);
    return replaced?.clusterId && !replaced.ownCluster ? replaced : undefined;
  }

  programOf(resource: Resource): Program {
    const isOther = (other?: Resource): other is Resource => other !== undefined && other.owner !== resource.owner;
    return {
      all: <Args extends CommonArgs>(className: string) =>
        [...this.declared(resource, className).values()].filter(isOther).map(({ args }) => args as CommonArgs as Args),
      anywhere: <Args extends CommonArgs>(className: string) =>
        [...new Set(this.declaredByOwner.values())]
          .filter((other) => isOther(other) && other.definition.className === className)
          .map(({ args }) => throwOnUnknown(args) as CommonArgs as Args),
      find: <Args extends CommonArgs>(className: string, ref: { name: string; namespace?: string }) => {
        const found = this.declared(resource, className).get(qualifiedName(ref));
        return isOther(found) ? (found.args as CommonArgs as Args) : undefined;
      },
      findReplaced: <Args extends CommonArgs>(className: string, ref: { name: string; namespace?: string }) => {
        if (this.replaced.size === 0) return undefined;
        const found = [...this.declared(resource, className).values()].find((other) => {
          const before = isOther(other) && this.replaced.get(other.owner);
          return before && qualifiedName(refOf(before)) === qualifiedName(ref);
        });
        return found?.args as CommonArgs as Args | undefined;
      },
    };
  }

  /** Whether a resource of the program emits this cluster-scoped object. */
  emits(beside: Resource, kind: string, name: string): boolean {
    return this.definitions.some(
      (other) => other.kind.kind === kind && this.declared(beside, other.className).has(name),
    );
  }

  private declared({ args: { cluster } }: Resource, className: string): Map<string, Resource> {
    return this.shared(`program ${this.clusterKey(cluster)} ${className}`, () => new Map<string, Resource>());
  }

  /** A short key for a cluster as the program spells it. */
  private clusterKey(cluster: CommonArgs["cluster"]): number {
    const { kubeconfig, context, renderYamlToDirectory } = cluster ?? {};
    const spelling = JSON.stringify(renderYamlToDirectory || [kubeconfig || null, context || null]);
    const key = this.clusterKeys.get(spelling) ?? this.clusterKeys.size;
    this.clusterKeys.set(spelling, key);
    return key;
  }
}
