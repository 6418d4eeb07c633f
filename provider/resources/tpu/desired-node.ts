// Reading from the arguments which node they ask for. All of it is pure.
import { bareProject, nodeName } from "../../clients/gcp/names";
import type { Path } from "../../common/json";
import type { DesiredNode, ResolveReference, TpuArgs } from "./types";
import { sliceNamesOf } from "./slices";

export const PROJECT_PATH: Path = ["spec", "projectRef"];

export const nodeIdOf = ({ spec, metadata }: TpuArgs): string => spec.resourceID ?? metadata.name;

export const alternateIdOf = (id: string): string => `${id}-alt`;

/** Every id that a node or the queued resource of these arguments may come to have, the longest last. */
export function possibleIdsOf(args: TpuArgs): string[] {
  const id = nodeIdOf(args);
  const ids = args.replacement === "createFirst" ? [id, alternateIdOf(id)] : [id];
  return [...new Set(ids.flatMap((one) => [one, ...sliceNamesOf(one, args.slices)]))];
}

/** The argument that gives the node its id. */
export const nodeIdPath = ({ spec }: TpuArgs): Path =>
  spec.resourceID ? ["spec", "resourceID"] : ["metadata", "name"];

export const zoneOf = ({ spec }: TpuArgs): string => spec.zone ?? spec.location ?? "";

/** For checks and diffs, which cannot ask the cluster: the name of a referenced object stands for its value. */
export function resolveOffline({ metadata }: TpuArgs): ResolveReference {
  return (kind, _, reference) =>
    reference?.name ? `${kind} ${reference.namespace ?? metadata.namespace}:${reference.name}` : reference?.external;
}

export function projectOf(args: TpuArgs, resolve: ResolveReference = resolveOffline(args)): string {
  return bareProject(resolve("Project", PROJECT_PATH, args.spec.projectRef) ?? "");
}

/** The zones to try, in order. */
export const candidateZones = ({ zone, fallbackZones }: DesiredNode): string[] => [zone, ...fallbackZones];

/** The full names that the node may have in them. */
export function candidateNames(desired: DesiredNode): string[] {
  const ids = [desired.id, desired.alternateId ?? []].flat();
  return ids.flatMap((id) => candidateZones(desired).map((zone) => nodeName({ ...desired, zone, id })));
}
