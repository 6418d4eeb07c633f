// The lifecycle keeps secrets out of the object's spec. The annotation with the node's name repeats three of its fields.
import { formatPath, type Path } from "../../common/json";
import { bareProject, nodeName, type Place, placeOf } from "../../clients/gcp/names";
import { type Deployed, type Finding, refusal } from "../../framework/definition";
import { overlaps, SECRET_PLACEHOLDER } from "../../framework/schema/secrets";
import type { TpuArgs, TpuShape } from "./flavor";

type Part = keyof Place;

const SOURCES: Record<Part, Path[]> = {
  project: [["spec", "projectRef", "external"]],
  zone: [
    ["spec", "zone"],
    ["spec", "location"],
  ],
  id: [["spec", "resourceID"]],
};
const PARTS = Object.keys(SOURCES) as Part[];

const inSpec = (secretPaths: readonly Path[] = []): Path[] => secretPaths.filter(([key]) => key === "spec");

function readPlace({ spec }: TpuArgs): Partial<Place> {
  const external = spec.projectRef?.external;
  return { project: external && bareProject(external), zone: spec.zone ?? spec.location, id: spec.resourceID };
}

/** The value of `Memory.secretParts`. */
export function findSecretParts(secretPaths: readonly Path[]): Part[] | undefined {
  const paths = inSpec(secretPaths);
  if (paths.length === 0) return undefined;
  return PARTS.filter((part) => SOURCES[part].some((source) => paths.some((path) => overlaps(source, path))));
}

/** A fallback zone is not the spec's, and so stays readable. */
export function redactNodeName(name: string, args: TpuArgs, secretParts: Part[] = []): string {
  const place = placeOf(name);
  for (const part of secretParts) if (place[part] === readPlace(args)[part]) place[part] = SECRET_PLACEHOLDER;
  return nodeName(place);
}

/** Undoes `redactNodeName`, or returns `undefined` if `args` lack a part. */
export function restoreNodeName(name: string, args: TpuArgs): string | undefined {
  const place = placeOf(name);
  for (const part of PARTS) if (place[part] === SECRET_PLACEHOLDER) place[part] = readPlace(args)[part] ?? "";
  return PARTS.every((part) => place[part]) ? nodeName(place) : undefined;
}

/** Release 0.1 wrote the spec's secrets into the object. */
export function findExposedSecrets({ mode, memory, secretPaths }: Deployed<TpuShape>): string | undefined {
  if (mode !== "direct" || memory.secretParts || inSpec(secretPaths).length === 0) return undefined;
  return "Its object holds a secret in plain text, which this update takes out. Rotate that secret.";
}

/** Config Connector would take a placeholder for the value. */
export function checkSharedSecrets(secretPaths: readonly Path[]): Finding[] {
  return inSpec(secretPaths).map((path) =>
    refusal(
      `${formatPath(path)} is a secret, but Config Connector reads this object, which so has to hold it in plain ` +
        "text. Take the secret out or, if plain text is meant, wrap it in pulumi.unsecret.",
    ),
  );
}
