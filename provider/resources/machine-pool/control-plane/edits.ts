// What the program changes in the cluster's configuration: a three-way merge, so that others' edits stay.
import { MUTATING_POLICY_FLAGS } from "../../../clients/kubernetes/feature-gates";
import { parseVersion } from "../../../clients/kubernetes/nodes/versions";
import { sameJson } from "../../../common/json";
import { initializesCluster } from "../hosts";
import { decidesPolicyGate } from "../kubeadm";
import type { PoolArgs } from "../schema";
import { slowDigest } from "../software";
import {
  type Configuration,
  entriesOf,
  indexByName,
  isStoredAs,
  listDeclaredSettings,
  listSettings,
  nameOf,
  type Part,
  partOf,
  type Setting,
  withSettings,
} from "./settings";
import type { Revisions, StoredConfiguration } from "./stored-configuration";

export interface SettingsChange {
  /** What the program is taken to have put in the cluster before. */
  applied: Setting[];
  edits: Setting[];
  /** The parts in which `edits` bring what the stored configuration lacks. */
  effective: Part[];
  /** The stored configuration with `edits`. */
  wanted: Configuration;
  revisions: Revisions;
  /** The program's settings that someone has changed in the cluster. Those that are not among `edits` stay so. */
  conflicts: Setting[];
}

/** From this minor version on, MutatingAdmissionPolicy needs no flag. */
const POLICY_IS_STABLE = 36;

const GATE_FLAGS = Object.entries(MUTATING_POLICY_FLAGS).map(([name, value]) => ({ name, value }));

/** The settings that differ, as `after` has them. */
export function compareSettings(before: Setting[], after: Setting[]): Setting[] {
  const [was, is] = [indexByName(before), indexByName(after)];
  return [
    ...before.filter((setting) => !is.has(nameOf(setting))).map(({ path }) => ({ path })),
    ...after.filter((setting) => !sameJson(was.get(nameOf(setting)), setting.value)),
  ];
}

/** Every master is past the gate once the cluster leaves a version that did not need it. */
function outgrowsGate({ spec }: PoolArgs, { cluster }: Configuration): boolean {
  const [from = 0, to = 0] = [String(cluster.kubernetesVersion), spec.version].map((text) => parseVersion(text)?.minor);
  return from >= POLICY_IS_STABLE && to > from;
}

/** The flags for MutatingAdmissionPolicy that the cluster has beside the program's, each with its setting's other entries. */
function findGateFlags(stored: StoredConfiguration, applied: Setting[]): { flag: unknown; others: Setting }[] {
  if (decidesPolicyGate(applied.filter((setting) => partOf(setting) === "apiServer"))) return [];
  const live = indexByName(listSettings(stored));
  return GATE_FLAGS.flatMap((flag) => {
    const path = ["apiServer", "extraArgs", flag.name];
    const entries = entriesOf(live.get(nameOf({ path })));
    const value = entries.filter((entry) => !sameJson(entry, flag));
    return value.length < entries.length ? { flag, others: { path, value } } : [];
  });
}

/** Only the pool that created the cluster has edits. For any other, the stored configuration is the wanted one. */
export function findSettingsChange(args: PoolArgs, stored: StoredConfiguration): SettingsChange {
  if (!initializesCluster(args))
    return { applied: [], edits: [], effective: [], wanted: stored, revisions: stored.revisions, conflicts: [] };
  const declared = listDeclaredSettings(args);
  const gate = findGateFlags(stored, stored.applied ?? declared);
  const withoutGate = withSettings(
    stored,
    gate.map(({ others }) => others),
  );
  const live = indexByName(listSettings(withoutGate));
  const isLive = (setting: Setting): boolean => isStoredAs(setting.value, live.get(nameOf(setting)));
  const applied = stored.applied ?? declared.filter(isLive);
  const own = compareSettings(applied, declared);

  const ofApiServer = declared.filter((setting) => partOf(setting) === "apiServer");
  const dropsGate = outgrowsGate(args, stored) || decidesPolicyGate(ofApiServer);
  const byName = new Map(own.map((edit) => [nameOf(edit), edit]));
  for (const { flag, others } of gate) {
    const edit = byName.get(nameOf(others));
    if (dropsGate) byName.set(nameOf(others), edit ?? others);
    else if (edit) byName.set(nameOf(others), { ...edit, value: [flag, ...entriesOf(edit.value)] });
  }
  const edits = [...byName.values()];
  const wanted = withSettings(stored, edits);

  const revisions = { ...stored.revisions };
  for (const part of new Set(edits.map(partOf))) {
    const settings = listSettings(wanted).filter((setting) => partOf(setting) === part);
    revisions[part] = slowDigest(JSON.stringify(settings), part).slice(0, 12);
  }
  const before = indexByName(applied);
  const ownNames = new Set(own.map(nameOf));
  // The kubelet's ConfigMap spells out defaults, so a value that the program never set there is nobody's edit.
  const wasEdited = (setting: Setting): boolean => {
    const [was, is] = [before.get(nameOf(setting)), live.get(nameOf(setting))];
    return was === undefined ? is !== undefined && setting.path[0] !== "kubelet" : !isStoredAs(was, is);
  };
  const conflicts = [...own, ...declared.filter((setting) => !ownNames.has(nameOf(setting)))].filter(
    (setting) => wasEdited(setting) && !isLive(setting),
  );
  const effective = [...new Set(compareSettings(listSettings(stored), listSettings(wanted)).map(partOf))];
  return { applied, edits, effective, wanted, revisions, conflicts };
}
