// What each kind needs beyond copying its metadata and spec, so that the program means what the manifest meant.
import { type Inventory, marksOf } from "../../provider/baremetal-machine/inventory";
import type { Claim } from "../../provider/baremetal-machine/machine/host";
import { maxUnavailableOf } from "../../provider/baremetal-machine/pool/manifest";
import type { LivePool } from "../../provider/baremetal-machine/pool/schema";
import { isPlainObject, type JsonObject, type Path, sameJson, valueAt, withValueAt } from "../../provider/common/json";
import { listOf } from "../../provider/common/text";
import { MODE_MARK } from "../../provider/kubernetes/marks";
import type { LiveObject, Metadata } from "../../provider/kubernetes/objects";
import { ANNOTATIONS, carriedBy } from "../../provider/namespace-security/ids/allocation";
import { formatSettings, OPENSHIFT_DEFAULTS, parseSettings } from "../../provider/namespace-security/ids/settings";
import { type RangeAllocation, salvageLedger } from "../../provider/namespace-security/ledger/format";
import { ENFORCE_LABEL, EXEMPT_ANNOTATION, POD_SECURITY } from "../../provider/namespace-security/manifest";
import { ABSENT_ALLOWANCE, DEFAULT_ALLOWANCE, RESOURCES } from "../../provider/queue/amounts";
import { CREATION_LABEL } from "../../provider/tpu/manifest";
import type { Draft, Surroundings } from "./draft";
import { without } from "./tidy";

/** Completes a draft, or returns why the object is skipped. */
type Conversion = (draft: Draft, around: Surroundings) => string | void;

function refer(draft: Draft, className: string, path: Path): void {
  const name = valueAt(draft.args, path);
  if (typeof name === "string") draft.reference = { path, className, name };
}

const metadataOf = ({ original }: Draft): Metadata => original.object.metadata as Metadata;

const queue: Conversion = (draft, { say }) => {
  refer(draft, "Queue", ["spec", "parentQueue"]);
  const written: string[] = [];
  for (const resource of RESOURCES) {
    for (const key of ["limit", "overQuotaWeight"] as const) {
      const path = ["spec", "resources", resource, key];
      const isOpen = path.every((_, depth) => isPlainObject(valueAt(draft.args, path.slice(0, depth)) ?? {}));
      if (!isOpen || valueAt(draft.args, path) !== undefined) continue;
      draft.args = withValueAt(draft.args, path, ABSENT_ALLOWANCE[key]);
      written.push(`${resource}.${key}`);
    }
  }
  if (written.length === 0) return;
  say(
    "warning",
    ["spec", "resources"],
    `spec.resources lacks ${listOf(written)}. The scheduler reads each as 0, so the program says 0. A limit of 0 blocks ` +
      `every pod that asks for the resource. Remove them to get no limit and a weight of ${DEFAULT_ALLOWANCE.overQuotaWeight}.`,
  );
};

const SYNCED_BY_OPENSHIFT = "security.openshift.io/MinimallySufficientPodSecurityStandard";

const namespace: Conversion = (draft, { objects, say }) => {
  const { metadata } = draft.args;
  const pins = carriedBy({ metadata });
  if (pins.uidRange === undefined) return `it has no annotation ${ANNOTATIONS.uidRange}.`;
  if (/^(default|openshift|(kube|openshift)-.*)$/.test(metadata.name)) return "it belongs to the cluster itself.";

  const { labels, annotations } = metadataOf(draft);
  const enforce = labels?.[ENFORCE_LABEL] ?? "off";
  const levelLabel = POD_SECURITY + (enforce === "warn" ? "warn" : "enforce");
  const isSynced = annotations?.[SYNCED_BY_OPENSHIFT] !== undefined;
  const ledger = objects("RangeAllocation").find((object) => valueAt(object, ["metadata", "name"]) === "scc-uid");
  const allocator = formatSettings(
    salvageLedger(ledger as RangeAllocation | undefined, parseSettings(OPENSHIFT_DEFAULTS)).ledger.settings,
  );

  draft.args.spec = {
    ...pins,
    allocator: sameJson(allocator, OPENSHIFT_DEFAULTS) ? undefined : allocator,
    enforce,
    podSecurity: isSynced ? undefined : labels?.[levelLabel],
    exemptServiceAccounts: annotations?.[EXEMPT_ANNOTATION]?.split(","),
  };
  metadata.labels = without(metadata.labels, (key) => (isSynced ? key.startsWith(POD_SECURITY) : key === levelLabel));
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

const tpu: Conversion = (draft) => {
  const { metadata } = draft.args;
  metadata.labels = without(metadata.labels, (key) => key === CREATION_LABEL);
  draft.precious = true;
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

  const marked = metadataOf(draft).annotations?.[MODE_MARK];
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
  const claim = hosts
    .filter((host) => host.metadata.namespace === namespace)
    .map(marksOf)
    .find(({ machine }) => machine === name)?.claim;
  const recipe = claim ? (JSON.parse(claim) as Claim).recipe : undefined;
  if (recipe) {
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
  MachinePool: (draft) => void (draft.precious = true),
};
