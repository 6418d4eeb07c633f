// The framework keeps secrets out of the object's spec. The annotation with the node's name repeats three of its fields.
import { formatPath, type Path } from "../../common/json";
import { bareProject, nodeName, type NodeAddress, parseResourceName } from "../../clients/gcp/names";
import { type Diagnostic, error } from "../../framework/diagnostics";
import { overlaps, SECRET_PLACEHOLDER } from "../../framework/schema/secrets";
import type { Prior } from "../../framework/types";
import type { TpuArgs, TpuTypes } from "./types";

type Part = keyof NodeAddress;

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

function readAddress({ spec }: TpuArgs): Partial<NodeAddress> {
  const external = spec.projectRef?.external;
  return { project: external && bareProject(external), zone: spec.zone ?? spec.location, id: spec.resourceID };
}

/** The value of `TpuPrivateState.secretParts`. */
export function findSecretParts(secretPaths: readonly Path[]): Part[] | undefined {
  const paths = inSpec(secretPaths);
  if (paths.length === 0) return undefined;
  return PARTS.filter((part) => SOURCES[part].some((source) => paths.some((path) => overlaps(source, path))));
}

/** A fallback zone is not the spec's, and so stays readable. */
export function redactNodeName(name: string, args: TpuArgs, secretParts: Part[] = []): string {
  const address = parseResourceName(name);
  for (const part of secretParts)
    if (part !== "zone" || address.zone === readAddress(args).zone) address[part] = SECRET_PLACEHOLDER;
  return nodeName(address);
}

/** Undoes `redactNodeName`, or returns `undefined` if `args` lack a part. */
export function restoreNodeName(name: string, args: TpuArgs): string | undefined {
  const address = parseResourceName(name);
  for (const part of PARTS) if (address[part] === SECRET_PLACEHOLDER) address[part] = readAddress(args)[part] ?? "";
  return PARTS.every((part) => address[part]) ? nodeName(address) : undefined;
}

/** Release 0.1 wrote the spec's secrets into the object. */
export function findExposedSecrets({ mode, privateState, secretPaths }: Prior<TpuTypes>): string | undefined {
  if (mode !== "direct" || privateState.secretParts || inSpec(secretPaths).length === 0) return undefined;
  return "Its object holds a secret in plain text, which this update takes out. Rotate that secret.";
}

/** Config Connector would take a placeholder for the value. */
export function checkSharedSecrets(secretPaths: readonly Path[]): Diagnostic[] {
  return inSpec(secretPaths).map((path) =>
    error(
      path,
      `${formatPath(path)} is a secret, but Config Connector reads this object, so it has to hold it in plain ` +
        "text. Take the secret out or, if plain text is meant, wrap it in pulumi.unsecret.",
    ),
  );
}
