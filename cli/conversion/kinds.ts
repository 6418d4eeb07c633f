// What each kind needs beyond copying its metadata and spec, so that the program means what the manifest meant.
import { type Inventory, allocationOf } from "../../provider/resources/baremetal-machine/inventory";
import { recordedClaim } from "../../provider/resources/baremetal-machine/machine/host";
import { maxUnavailableOf } from "../../provider/resources/baremetal-machine/pool/manifest";
import type { LivePool } from "../../provider/resources/baremetal-machine/pool/schema";
import {
  formatPath,
  isPlainObject,
  type JsonObject,
  type Path,
  sameJson,
  valueAt,
  withValueAt,
} from "../../provider/common/json";
import { listOf, quote } from "../../provider/common/text";
import { KEY_PREFIX, MODE_ANNOTATION } from "../../provider/clients/kubernetes/annotations";
import { type LiveObject, type Metadata, qualifiedName } from "../../provider/clients/kubernetes/objects";
import { parse } from "../../provider/framework/schema/parse";
import { addressOf } from "../../provider/resources/machine-pool/addresses";
import { hostsOf } from "../../provider/resources/machine-pool/hosts";
import { membershipOn } from "../../provider/resources/machine-pool/membership";
import { recordedSoftwareOf } from "../../provider/resources/machine-pool/node-metadata";
import { schema as poolSchema } from "../../provider/resources/machine-pool/schema";
import { settingsOf } from "../../provider/resources/machine-pool/software";
import { ANNOTATIONS, carriedBy } from "../../provider/resources/namespace-security/ids/allocation";
import {
  formatSettings,
  OPENSHIFT_DEFAULTS,
  parseSettings,
} from "../../provider/resources/namespace-security/ids/settings";
import { type RangeAllocation, salvageLedger } from "../../provider/resources/namespace-security/ledger/format";
import { ENFORCE_LABEL, EXEMPT_ANNOTATION, POD_SECURITY } from "../../provider/resources/namespace-security/manifest";
import type { Node } from "../../provider/clients/kubernetes/nodes/node";
import { ABSENT_ALLOWANCE, DEFAULT_ALLOWANCE, RESOURCES } from "../../provider/resources/queue/amounts";
import { findUnitMistakes, withUnits } from "../../provider/resources/queue/defaults";
import { abandons, CREATION_LABEL, DELETION_POLICY } from "../../provider/resources/tpu/manifest";
import type { Draft, Surroundings } from "./draft";
import { without } from "./tidy";

/** Completes a draft, or returns why the object is skipped. */
type Conversion = (draft: Draft, around: Surroundings) => string | void;

function refer(draft: Draft, className: string, path: Path): void {
  const name = valueAt(draft.args, path);
  if (typeof name === "string") draft.reference = { path, className, name };
}

const metadataOf = ({ original }: Draft): Metadata => original.object.metadata as Metadata;

/** A value of the object's labels or annotations, also one that YAML read as a number or a boolean. */
function textIn({ original }: Draft, section: "labels" | "annotations", key: string): string | undefined {
  const path = ["metadata", section, key];
  const value = valueAt(original.object, path) ?? undefined;
  return value === undefined || typeof value === "string" ? value : (original.textOf(path) ?? JSON.stringify(value));
}

const queue: Conversion = (draft, { say }) => {
  refer(draft, "Queue", ["spec", "parentQueue"]);
  const written: string[] = [];
  for (const resource of RESOURCES) {
    for (const key of ["quota", "limit", "overQuotaWeight"] as const) {
      const path = ["spec", "resources", resource, key];
      const isOpen = path.every((_, depth) => isPlainObject(valueAt(draft.args, path.slice(0, depth)) ?? {}));
      if (!isOpen || valueAt(draft.args, path) !== undefined) continue;
      draft.args = withValueAt(draft.args, path, ABSENT_ALLOWANCE[key]);
      if (key !== "quota") written.push(`${resource}.${key}`);
    }
  }
  for (const { path, reading } of findUnitMistakes(draft.args)) say("warning", path, reading);
  draft.args = withUnits(draft.args);
  if (written.length === 0) return;
  say(
    "warning",
    ["spec", "resources"],
    `spec.resources lacks ${listOf(written)}. The scheduler reads each as 0, so the program says 0. A limit of 0 blocks ` +
      `every pod that asks for the resource. Remove them to get no limit and a weight of ${DEFAULT_ALLOWANCE.overQuotaWeight}.`,
  );
};

const SYNCED_BY_OPENSHIFT = "security.openshift.io/MinimallySufficientPodSecurityStandard";

/** The ledger's reader expects what a server stores, and a file may hold anything. */
function withTextValues({ range, data, metadata }: JsonObject): RangeAllocation {
  const text = (value: unknown): unknown => (typeof value === "string" ? value : JSON.stringify(value ?? undefined));
  const annotations = Object.entries(valueAt(metadata, ["annotations"]) ?? {}).map(
    ([key, value]) => [key, text(value)] as const,
  );
  return {
    range: text(range),
    data: text(data),
    metadata: { annotations: Object.fromEntries(annotations) },
  } as RangeAllocation;
}

const namespace: Conversion = (draft, { objects, say }) => {
  const { metadata } = draft.args;
  const pins = carriedBy({ metadata });
  if (pins.uidRange === undefined) return `it has no annotation ${ANNOTATIONS.uidRange}.`;
  if (/^(default|openshift|(kube|openshift)-.*)$/.test(metadata.name)) return "it belongs to the cluster itself.";

  const { spec } = draft.original.object;
  for (const key of Object.keys(isPlainObject(spec) ? spec : {}).filter((key) => key !== "finalizers"))
    say("error", ["spec", key], `${formatPath(["spec", key])} is not a field of a Namespace. Correct or remove it.`);

  const enforce = textIn(draft, "labels", ENFORCE_LABEL) ?? "off";
  const levelLabel = POD_SECURITY + (enforce === "warn" ? "warn" : "enforce");
  const stored = objects("RangeAllocation").find((object) => valueAt(object, ["metadata", "name"]) === "scc-uid");
  const { ledger, damage } = salvageLedger(stored && withTextValues(stored), parseSettings(OPENSHIFT_DEFAULTS));
  const allocator = formatSettings(ledger.settings);
  if (damage.length > 0) {
    const cause = `spec.allocator may be wrong, since the RangeAllocation "scc-uid" is damaged: ${listOf(damage)}.`;
    say("error", [], `${cause} Run \`compute-fleet repair\` first.`);
  }

  draft.args.spec = {
    ...pins,
    allocator: sameJson(allocator, OPENSHIFT_DEFAULTS) ? undefined : allocator,
    enforce,
    podSecurity: metadata.labels?.[levelLabel],
    exemptServiceAccounts: textIn(draft, "annotations", EXEMPT_ANNOTATION)?.split(","),
  };
  metadata.labels = without(metadata.labels, (key) => key === levelLabel);
  metadata.annotations = without(metadata.annotations, (key) =>
    [...Object.values<string>({ ...ANNOTATIONS }), SYNCED_BY_OPENSHIFT].includes(key),
  );
  draft.precious = true;
  if (enforce === "off") {
    say(
      "warning",
      [],
      'No policy of this package holds its pods to these IDs, so the program says enforce: "off". Try "warn", then "deny".',
    );
  }
};

const tpu: Conversion = (draft, { isOurCrd, say }) => {
  const { metadata } = draft.args;
  metadata.labels = without(metadata.labels, (key) => key === CREATION_LABEL);
  draft.precious = true;
  if (!isOurCrd && abandons(metadata) && textIn(draft, "annotations", MODE_ANNOTATION) === "direct") {
    const path = ["metadata", "annotations", DELETION_POLICY];
    say(
      "error",
      path,
      `${formatPath(path)} is "abandon", which direct mode writes by itself beside Config Connector. In the program it ` +
        "keeps a deleted TPU running and billing. Remove it there, unless the old program had it too.",
    );
  }
};

/** The object holds no `setup`, but its record of the hosts shows whether they were given any. */
const machinePool: Conversion = (draft, { objects, say }) => {
  draft.precious = true;
  const { value: args, problems } = parse(poolSchema, draft.args);
  if (problems.length > 0) return;
  const members = membershipOn(draft.original.object as unknown as LiveObject)?.hosts ?? {};
  const nodes = objects("Node") as unknown as Node[];
  const setUp = hostsOf(args).flatMap((host) => {
    const member = members[addressOf(host)];
    const node = nodes.find(({ metadata }) => metadata.name === member?.node);
    const software = (node && recordedSoftwareOf(node)) ?? member?.software;
    const isPlain = !software || software.settings === settingsOf(host, undefined).settings;
    return isPlain ? [] : [{ address: addressOf(host), flags: software.flags ?? [] }];
  });
  if (setUp.length === 0) return;
  const flags = [...new Set(setUp.flatMap(({ flags }) => flags))];
  say(
    "error",
    ["spec", "pool"],
    `The object does not hold the setup.kubeletArgs${flags.length > 0 ? ` (${listOf(flags)})` : ""} or setup.env of ` +
      `${listOf(setUp.map(({ address }) => address))}. Copy setup from the old program, or the hosts would lose it.`,
  );
};

const inventoryPool: Conversion = (draft) => {
  const maxUnavailable = maxUnavailableOf(draft.original.object as unknown as LivePool);
  if (maxUnavailable > 1) draft.args.maxUnavailable = maxUnavailable;
  draft.precious = true;
};

const baremetalMachine: Conversion = (draft, around) => {
  refer(draft, "MachineInventoryPool", ["spec", "machineInventoryPoolRef", "name"]);
  const { providerID, ...spec } = draft.args.spec ?? {};
  draft.args.spec = spec;
  draft.precious = true;

  const marked = metadataOf(draft).annotations?.[MODE_ANNOTATION];
  const isDirect = marked ? marked === "direct" : around.isOurCrd;
  if (isDirect === false || draft.args.metadata.ownerReferences) return;
  const installed = isDirect ? installedOn(draft, providerID, around) : undefined;
  if (installed) Object.assign(draft.args, installed);
  else
    around.say(
      isDirect ? "error" : "warning",
      ["spec"],
      "The object does not say what its host runs. With no operator, add version or image.",
    );
};

/** The arguments that describe what a machine's host runs now, so that adopting it wipes nothing. */
function installedOn({ args }: Draft, providerID: unknown, { objects, say }: Surroundings): JsonObject | undefined {
  const { name, namespace } = args.metadata;
  const hosts = objects("MachineInventory") as unknown as Inventory[];
  const host = hosts.find((host) => host.metadata.namespace === namespace && allocationOf(host).machine === name);
  const claim = host && recordedClaim(host);
  if (host && !claim && allocationOf(host).claim !== undefined) {
    say(
      "error",
      ["spec"],
      `The annotation ${KEY_PREFIX}claim of its MachineInventory ${quote(qualifiedName(host.metadata))} cannot be ` +
        "read, so what the host runs is not known. Copy version or image, and bootstrap, from the old program.",
    );
    return {};
  }
  const recipe = claim?.recipe;
  if (recipe?.version || recipe?.image) {
    const { version, image, secretName, userData } = recipe;
    if (userData && !secretName)
      say("error", ["spec"], "Its host was installed with user data, which is secret. Add it as bootstrap.userData.");
    return { ...(version ? { version } : { image }), bootstrap: secretName && { secretName } };
  }
  const node = (objects("Node") as unknown as LiveObject[]).find(
    ({ spec }) => providerID && valueAt(spec, ["providerID"]) === providerID,
  );
  const version = valueAt(node, ["status", "nodeInfo", "kubeletVersion"]);
  return version ? { version } : undefined;
}

export const CONVERSIONS: Record<string, Conversion> = {
  Queue: queue,
  NamespaceSecurity: namespace,
  TPUNode: tpu,
  TPUVirtualMachine: tpu,
  MachineInventoryPool: inventoryPool,
  BaremetalMachine: baremetalMachine,
  MachinePool: machinePool,
};
