// The resources that the program has declared so far, as one resource's checks see the others.
import { type ObjectRef, qualifiedName } from "../../clients/kubernetes/objects";
import type { JsonObject, Path } from "../../common/json";
import type { Effect } from "../effects";
import { type Args, type Desired, refOf, type State } from "../resource";
import type { CommonArgs } from "../schema/arguments";
import type { Program, Summary } from "../types";
import { containsUnknown, ifKnown, throwOnUnknown, UNKNOWN } from "../unknown";

/** What the constructor knows and the provider could not. It comes with a check, and is never stored. */
export interface Hints {
  urn?: string;
  /** What tells the stack from others with the same URNs. */
  stackId?: string;
  /** Equal for resources whose `cluster` is made of the same Outputs and values. It stands in while that is unknown. */
  clusterKey?: string;
  /** It waits for something else, which may bring what the cluster lacks. */
  dependent?: boolean;
  /** It waits for no other resource of this package. */
  standsAlone?: boolean;
  /** The run is a preview. */
  dryRun?: boolean;
  /** The program's resources name more than one cluster. */
  severalClusters?: boolean;
  /** A part of `cluster` other than the kubeconfig is a secret. */
  secretCluster?: boolean;
  /** The program gave no `metadata.name`. */
  namedByDefault?: boolean;
  /** The arguments that the program leaves to the environment. */
  ambientPaths?: Path[];
  secretPaths?: Path[];
  /** Where the program passed a function, which reaches the provider as an empty object. */
  functionPaths?: Path[];
  /** A resource option that makes the engine replace without a diff. */
  replaceOption?: string;
  /** Why the ambient cluster may not be used, if the program names no other. A clause that follows "but". */
  ambientRuledOut?: string;
  /** Text in which the constructor describes others of its class, which the engine may not have checked yet. */
  outline?: string;
  /** Names that refer to each other in a ring, through the argument at `path`. */
  cycle?: { path: Path; names: string[] };
}

/** All that is carried from a resource's check to its diff, delete and create. Without one, everything is asked again. */
export interface Registration {
  desired: Desired;
  /** The arguments as written, before defaults. */
  given: JsonObject;
  hints: Hints;
  /** The URN before an alias or a stack rename. */
  formerUrn?: string;
  /** It has been checked, and the engine has not yet asked for its diff. */
  awaitsDiff?: boolean;
  /** Set once its replacement is planned. `forced` means that the engine asked for no diff. */
  replaces?: { state: State; forced: boolean };
  /** Its diff has found nothing to write. */
  isUnchanged?: boolean;
  /** All that would replace it is not known yet, and may turn out unchanged. */
  mayStay?: boolean;
  /** The effects that its preview named, if that could observe everything. */
  previewed?: Effect[];
}

interface Member {
  urn: string;
  args: Args;
}

/** The resources of one class in one cluster. */
class Group {
  readonly byName = new Map<string, Member>();
  /** The resources whose replacement is planned, by the name that their object had. */
  readonly replacedByName = new Map<string, Member>();
  private readonly added: Args[] = [];
  private readonly summaries = new Map<object, { value: unknown; count: number }>();

  add(name: string, urn: string, args: Args): void {
    this.byName.set(name, { urn, args });
    this.added.push(args);
  }

  summarize<Value>(summary: Summary<Args, Value>): Value {
    const kept = this.summaries.get(summary) ?? { value: summary.create(), count: 0 };
    this.summaries.set(summary, kept);
    for (const args of this.added.slice(kept.count)) ifKnown(() => summary.add(kept.value as Value, args));
    kept.count = this.added.length;
    return kept.value as Value;
  }
}

type Placed = Pick<Registration, "desired" | "hints">;

export class Registrations {
  private readonly byUrn = new Map<string, Registration>();
  private readonly clusters = new Map<string, Map<string, Group>>();

  /** Also finds a resource by the URN that it had before an alias. */
  get(urn: string): Registration | undefined {
    return this.byUrn.get(urn);
  }

  /** Returns the URN of another resource of the program that emits the same object, if there is one. */
  add(registration: Registration): string | undefined {
    const { desired, formerUrn } = registration;
    const { urn, type } = desired;
    this.byUrn.set(urn, registration).set(formerUrn ?? urn, registration);
    const args = throwOnUnknown(desired.args);
    const name = ifKnown(() => qualifiedName(refOf({ args }))) ?? urn;
    const group = this.groupOf(registration, type.className);
    const rival = group.byName.get(name)?.urn ?? urn;
    if (rival !== urn) return rival;
    group.add(name, urn, args);
    return undefined;
  }

  /** Notes that the resource is to take the place of `state`. */
  recordReplacement(urn: string, state: State, forced: boolean): void {
    const registration = this.get(urn);
    if (!registration) return;
    registration.replaces = { state, forced };
    const successor = { urn, args: throwOnUnknown(registration.desired.args) };
    this.groupOf(registration, state.type.className).replacedByName.set(qualifiedName(refOf(state)), successor);
  }

  /** The program as `viewer` sees it. */
  programOf(viewer: Placed): Program {
    const isOther = ({ urn }: Member): boolean => urn !== viewer.desired.urn;
    const argsOf = <A extends CommonArgs>(members: Iterable<Member | undefined>): A[] =>
      [...members].flatMap((member) => (member && isOther(member) ? [member.args as CommonArgs as A] : []));
    const group = (className: string): Group => this.groupOf(viewer, className);
    return {
      all: (className) => argsOf(group(className).byName.values()),
      anywhere: (className) =>
        argsOf([...this.clusters.values()].flatMap((groups) => [...(groups.get(className)?.byName.values() ?? [])])),
      outlines: (className) =>
        [...this.byUrn.values()].flatMap(({ desired, hints }) =>
          desired.type.className === className ? (hints.outline ?? []) : [],
        ),
      find: <A extends CommonArgs>(className: string, ref: ObjectRef) =>
        argsOf<A>([group(className).byName.get(qualifiedName(ref))])[0],
      isUnchanged: (className, ref) =>
        this.get(group(className).byName.get(qualifiedName(ref))?.urn ?? "")?.isUnchanged === true,
      findReplaced: <A extends CommonArgs>(className: string, ref: ObjectRef) =>
        argsOf<A>([group(className).replacedByName.get(qualifiedName(ref))])[0],
      summarize: <A extends CommonArgs, Value>(className: string, summary: Summary<A, Value>) =>
        group(className).summarize(summary as Summary<CommonArgs, Value>),
    };
  }

  private groupOf({ desired, hints }: Placed, className: string): Group {
    const { cluster } = desired.args;
    const spelling = cluster?.renderYamlToDirectory || [cluster?.kubeconfig || null, cluster?.context || null];
    const isUnknown = (cluster as unknown) === UNKNOWN || containsUnknown(spelling);
    const key = JSON.stringify(isUnknown ? { unknown: hints.clusterKey ?? desired.urn } : spelling);
    const groups = this.clusters.get(key) ?? new Map<string, Group>();
    const group = groups.get(className) ?? new Group();
    this.clusters.set(key, groups.set(className, group));
    return group;
  }
}
