// Which fields of kubeadm's configuration can change once the cluster exists.
import { formatPath, isEmpty, isPlainObject, type Path, sameJson, valueAt } from "../../../common/json";
import { quote } from "../../../common/text";
import { type Diagnostic, error } from "../../../framework/diagnostics";
import type { Change } from "../../../framework/schema/changes";
import { containsUnknown, UNKNOWN } from "../../../framework/unknown";
import type { PoolArgs } from "../schema";
import { COMPONENTS, entriesOf, entryName, LISTS } from "./settings";

/** The cluster's addresses and data depend on these, and an API server would start happily with others. */
const FIXED_FLAGS = [
  "advertise-address",
  "cluster-cidr",
  "etcd-prefix",
  "etcd-servers",
  "secure-port",
  "service-cluster-ip-range",
];

/** Running pods, or the control plane's own, would not survive a change of these. */
const FIXED_KUBELET_FIELDS = [
  "cgroupDriver",
  "cgroupRoot",
  "cgroupsPerQOS",
  "clusterDomain",
  "containerRuntimeEndpoint",
  "port",
  "staticPodPath",
];

const refuse = (change: Change, path: Path, before: unknown, after: unknown): Change[] =>
  sameJson(before, after) || (isEmpty(before) && isEmpty(after))
    ? []
    : [{ ...change, onChange: "refuse", path, before, after, unknown: containsUnknown(after) }];

function findFixedFlags(change: Change, list: string): Change[] {
  const [before, after] = [change.before, change.after].map((component) => valueAt(component, [list]));
  if (list !== "extraArgs" || after === UNKNOWN) return [];
  const valueOf = (flags: unknown, name: string): unknown =>
    valueAt(
      entriesOf(flags).findLast((entry) => entryName(entry) === name),
      ["value"],
    );
  return FIXED_FLAGS.flatMap((name) =>
    refuse(change, [...change.path, list, name], valueOf(before, name), valueOf(after, name)),
  );
}

/** The parts of a change that cannot be made in a running cluster, each at its own field. */
export function findFixedFields(change: Change): Change[] {
  const { path, before, after } = change;
  const [group, document, section] = path;
  if (group !== "kubeadm" || section === undefined) return [];
  if (document === "kubeletConfiguration") {
    const usual = section === "cgroupDriver" ? "systemd" : undefined;
    const isFixed = FIXED_KUBELET_FIELDS.includes(String(section)) && (before ?? usual) !== (after ?? usual);
    return isFixed ? refuse(change, path, before, after) : [];
  }
  if (document !== "clusterConfiguration") return [];
  if (!COMPONENTS.some((component) => component === section)) return refuse(change, path, before, after);
  if (after === UNKNOWN) return [];
  const keys = Object.keys({ ...(isPlainObject(before) && before), ...(isPlainObject(after) && after) });
  return keys.flatMap((key) =>
    LISTS.some((list) => sameJson(list, [section, key]))
      ? findFixedFlags(change, key)
      : refuse(change, [...path, key], valueAt(before, [key]), valueAt(after, [key])),
  );
}

function describeFault(list: string | undefined, entry: unknown): string | undefined {
  if (list === "certSANs")
    return typeof entry === "string" ? undefined : "which is no name or address. Write a string.";
  const name = valueAt(entry, ["name"]);
  if (typeof name !== "string" || name === "") return "which has no name. Write each entry as an object with a name.";
  if (list !== "extraArgs") return undefined;
  if (/^-|=/.test(name)) return 'whose name is not a flag\'s alone. Write it like { name: "v", value: "2" }.';
  return typeof (valueAt(entry, ["value"]) ?? "") === "string"
    ? undefined
    : "whose value is no string. Put it in quotes.";
}

/** Entries are matched by name, so one that is malformed would be dropped or merged with another. */
export function* checkComponentLists({ kubeadm }: PoolArgs): Iterable<Diagnostic> {
  for (const list of LISTS) {
    const path = ["kubeadm", "clusterConfiguration", ...list];
    const given = valueAt(kubeadm, path.slice(1)) ?? [];
    if (!Array.isArray(given) && !(list[1] === "extraArgs" && isPlainObject(given)))
      yield error(path, `${formatPath(path)} is ${quote(given)}, but it must be a list.`);
    for (const entry of entriesOf(given)) {
      const fault = describeFault(list[1], entry);
      if (fault) yield error(path, `${formatPath(path)} has ${quote(entry)}, ${fault}`);
    }
  }
}
