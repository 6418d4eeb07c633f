// What each kind of change does to a host and to the work on it.
import { isDrained } from "../../../clients/kubernetes/nodes/drain";
import type { Taint } from "../../../clients/kubernetes/nodes/node";
import { matchesVersion } from "../../../clients/kubernetes/nodes/versions";
import { listEvictions, type ObservedPods } from "../../../clients/kubernetes/nodes/workloads";
import { qualifiedName } from "../../../clients/kubernetes/objects";
import { listOf, quote } from "../../../common/text";
import type { Effect, Verb } from "../../../framework/effects";
import { taintId } from "../node-metadata";
import { settingsOf } from "../software";
import {
  type ChangedHost,
  type HostChanges,
  isDrainedToConfigure,
  isDrainedToReconfigure,
  type JoinedHost,
} from "./changes";

/** The kinds of target that the guards look for. */
export const HOST = "host";
export const CLUSTER = "cluster";
export const ETCD_MEMBER = "etcd member";

export const POOL_PATH = ["spec", "pool"];

export function hostEffect(verb: Verb, address: string, detail?: string): Effect {
  return { verb, target: { kind: HOST, name: address, detail } };
}

export const possibly = (effect: Effect): Effect => ({ ...effect, possible: true });

export function moveEffect(address: string, direction: string): Effect {
  return hostEffect("move", address, direction);
}

export function relabelEffect({ address, node }: ChangedHost): Effect {
  return { verb: "update", target: { kind: "Node", name: node ?? address, detail: node && address } };
}

function explainUpgrade({ host, running, wanted, editedFlags }: JoinedHost): Effect["cause"] {
  const hasSetup = running.settings !== settingsOf(host, undefined).settings;
  const flags = running.flags?.length ? ` (its flags are ${listOf(running.flags)})` : "";
  const differences = [
    running.version !== wanted.version && {
      path: ["spec", "version"],
      message: `it runs Kubernetes ${running.version}, and spec.version is ${quote(wanted.version)}`,
    },
    !matchesVersion(running.cri, wanted.cri) && {
      path: ["spec", "cri", "version"],
      message: `it runs containerd ${running.cri}, and spec.cri.version is ${quote(wanted.cri)}`,
    },
    running.settings !== wanted.settings && {
      path: ["setup", "kubeletArgs"],
      message: hasSetup
        ? `it has another setup.kubeletArgs, setup.env or ipv6 than the program${flags}`
        : "it has no setup.kubeletArgs or setup.env, and the program has",
    },
    editedFlags !== undefined && {
      path: ["setup", "kubeletArgs"],
      message: `its kubelet's ${listOf(editedFlags.map((name) => `--${name}`))} changed outside Pulumi`,
    },
  ].filter((difference) => difference !== false);
  return { path: differences[0]?.path ?? [], message: differences.map(({ message }) => message).join("; ") };
}

export function upgradeDrain(joined: JoinedHost): Effect {
  return { ...hostEffect("drain", joined.address, joined.node), cause: explainUpgrade(joined) };
}

export function taintDrain({ address, newTaints }: JoinedHost): Effect {
  const taints = listOf(newTaints.map((taint) => quote(taintId(taint))));
  return {
    ...hostEffect("drain", address, `of the pods that do not tolerate ${taints}`),
    cause: { path: POOL_PATH, message: `it lacks the taint ${taints}` },
  };
}

export function removalEffects({ address, node }: ChangedHost): Effect[] {
  const verbs: Verb[] = ["drain", "reset"];
  return verbs.map((verb) => ({
    ...hostEffect(verb, address, node),
    cause: { path: POOL_PATH, message: "spec.pool lacks it" },
  }));
}

export function readdressEffect({ address, node, formerNodeIp }: HostChanges["readdress"][number]): Effect {
  return hostEffect("restart", address, `only the kubelet of ${node}, which was at ${formerNodeIp}`);
}

export function forgetEffect({ address, node }: ChangedHost): Effect {
  return hostEffect("forget", address, node);
}

/** The evictions of each step. They are judged together, since a Job counts the failures of all its pods. */
export function listEvictionsByStep(
  changes: HostChanges,
  { pods, jobs }: ObservedPods,
): Record<"maintain" | "taint" | "upgrade" | "configure" | "reconfigure" | "remove", Effect[]> {
  type Drain = { action: "maintain" | "taint" | "upgrade" | "configure" | "reconfigure" | "remove"; taints?: Taint[] };
  const drains = new Map<string | undefined, Drain>([
    ...changes.maintain.filter((host) => !host.isDrained).map(({ node }) => [node, { action: "maintain" }] as const),
    ...changes.taint.map(({ node, newTaints }) => [node, { action: "taint", taints: newTaints }] as const),
    ...changes.configure.filter(isDrainedToConfigure).map(({ node }) => [node, { action: "configure" }] as const),
    ...changes.reconfigure.filter(isDrainedToReconfigure).map(({ node }) => [node, { action: "reconfigure" }] as const),
    ...changes.upgrade.map(({ node }) => [node, { action: "upgrade" }] as const),
    ...changes.remove.map(({ node }) => [node, { action: "remove" }] as const),
  ]);
  const evicted = pods.filter((pod) => {
    const drain = drains.get(pod.spec?.nodeName);
    return drain && isDrained(pod, drain.taints);
  });
  const actions = new Map(evicted.map((pod) => [qualifiedName(pod.metadata), drains.get(pod.spec?.nodeName)?.action]));
  const evictions = listEvictions({ pods: evicted, jobs });
  const causedBy = (action: Drain["action"], clause: string): Effect[] => {
    const cause = { path: POOL_PATH, message: `${clause} ${listOf(changes[action].map(({ address }) => address))}` };
    return evictions
      .filter(({ target }) => actions.get(target.name) === action)
      .map((effect) => ({ ...effect, cause }));
  };
  return {
    maintain: causedBy("maintain", "maintenance has"),
    taint: causedBy("taint", "spec.pool adds a NoExecute taint to"),
    upgrade: causedBy("upgrade", "An upgrade drains"),
    configure: causedBy("configure", "A change of setup.files or setup.configure drains"),
    reconfigure: causedBy("reconfigure", "A change of the kubelet's configuration drains"),
    remove: causedBy("remove", "spec.pool drops"),
  };
}
