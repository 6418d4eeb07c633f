// A replacement is a delete and then a create, so it meets the guards of both before the old thing is touched.
import { FleetError } from "../../common/errors";
import { sameJson, toJson } from "../../common/json";
import { quote } from "../../common/text";
import { isUnreachableOrForbidden, namedCluster } from "../stores/clusters";
import { type Finding, refusal, warning } from "../definition";
import { checkInUse, findUsers } from "./in-use";
import { Operation } from "./operation";
import { directoryOf, refOf, type Resource, type Saved } from "../resource";
import { collect } from "../rules";
import type { Run } from "./run";
import { containsUnknown, throwOnUnknown, isUnknownValue } from "../unknown";

interface Circumstances {
  /** The engine asked for no diff. */
  forced: boolean;
  /** The new resource is in the cluster of the old one, or both are files. */
  sameCluster: boolean;
}

/** Pure: the guards of a replacement that need only the state and the program. */
export function checkReplacement(previous: Saved, resource: Resource, circumstances: Circumstances): Finding[] {
  const findings: Finding[] = [];
  const readable = { ...resource, args: throwOnUnknown(resource.args) };
  collect(() => checkRetained(previous, readable), findings);
  collect(() => checkRelease(previous, readable, circumstances), findings);
  // The rest would only add advice on how to delete what the program must not delete.
  if (findings.length > 0 || resource.args.onDelete === "release") return findings;
  for (const rule of resource.definition.replaceRules ?? [])
    collect(() => rule(readable.args, { previous, forced: circumstances.forced }), findings);
  return findings;
}

/** The engine goes by the option's old value, so a replacement would be refused half-way or delete what is to be kept. */
function* checkRetained(previous: Saved, { args }: Resource): Iterable<Finding> {
  if (previous.args.retainOnDelete || args.retainOnDelete) {
    yield refusal(
      "This change replaces it, which cannot be done with the option retainOnDelete. Run `pulumi up` without that " +
        'option first. To keep the old one beside a new one of another name, set onDelete to "release".',
    );
  }
}

function* checkRelease(previous: Saved, resource: Resource, { sameCluster }: Circumstances): Iterable<Finding> {
  const directory = directoryOf(resource);
  if (resource.args.onDelete !== "release") {
    if (!directory || directoryOf(previous)) return;
    yield refusal(
      `cluster.renderYamlToDirectory is ${quote(directory)}, but it is deployed, and going to a folder never deletes ` +
        'it. Set onDelete to "release" to leave it working and render its file, or remove the setting.',
    );
  } else if (sameCluster && sameJson(refOf(previous), refOf(resource))) {
    yield refusal(
      'onDelete is "release", but this replacement needs the name of what would be left working. Give it another ' +
        "metadata.name, or remove onDelete.",
    );
  }
}

/** The guards of a planned replacement's delete, as far as a preview can ask. The create is checked as a new resource. */
export async function previewReplacement(run: Run, previous: Saved, resource: Resource): Promise<Finding[]> {
  const sameCluster = Boolean(directoryOf(previous)) === Boolean(directoryOf(resource));
  const findings = checkReplacement(previous, resource, { forced: false, sameCluster });
  const { cluster, onDelete } = resource.args;
  if (onDelete === "release" || !sameCluster || !previous.clusterId) return findings;

  const notChecked = (cause: string): Finding[] => [
    ...findings,
    warning(`Not checked whether it is in use. ${cause} The deployment checks that before it deletes anything.`),
  ];
  if (containsUnknown([cluster?.kubeconfig, cluster?.context, onDelete]))
    return notChecked("A value is not known yet.");
  try {
    const operation = new Operation(run, { ...previous, memory: toJson(previous.memory) }, "delete");
    operation.preview = true;
    await operation.useCluster(await namedCluster(run, resource, previous));
    const object = await operation.reload();
    if (object && !operation.isOwn(object)) return findings;
    return [...findings, ...checkInUse(await findUsers(operation), resource.args, true)];
  } catch (error) {
    if (isUnknownValue(error)) return notChecked("A value is not known yet.");
    if (isUnreachableOrForbidden(error)) return notChecked(error.message);
    if (!(error instanceof FleetError)) throw error;
    return [...findings, refusal(error.message)];
  }
}
