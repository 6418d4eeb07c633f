// A pool or a Node is adopted as it is: nothing is drained, reset or dropped on the way.
import { listOf, quote } from "../../common/text";
import { ownerOf } from "../../clients/kubernetes/annotations";
import { qualifiedName } from "../../clients/kubernetes/objects";
import type { Live } from "../../framework/definition";
import { parseUrn } from "../../framework/urn";
import type { Node, Taint } from "../../clients/kubernetes/nodes/node";
import { plainVersion } from "../../clients/kubernetes/nodes/versions";
import { addressOf, hostsOf } from "./hosts";
import { findEvictingTaints, softwareOf, taintId } from "./node-marks";
import { activeHosts, leavers } from "./plan";
import type { Args, Member, PoolShape } from "./schema";
import { settingsOf, type Software, wantedSoftware } from "./software";
import type { Host } from "./spec";

const AS_IT_IS = "Adopt it as it is, and edit it afterwards.";

/** What a Node runs that is about to be adopted. One that no pool has marked counts as having no `setup`. */
export function findSoftware(
  host: Host,
  node: Node | undefined,
  versions?: { kubelet?: string; containerd?: string },
): Software {
  const { kubeletVersion = "", containerRuntimeVersion = "" } = node?.status?.nodeInfo ?? {};
  const { settings, flags } = (node && softwareOf(node)) ?? settingsOf(host, undefined);
  const cri = versions?.containerd ?? /\d+\.\d+\.\d+/.exec(containerRuntimeVersion)?.[0] ?? "";
  return { version: plainVersion(versions?.kubelet ?? kubeletVersion), cri, settings, flags };
}

/** Why a host cannot be adopted without evicting its pods. */
export function checkAdoptedHost(
  args: Args,
  host: Host,
  running: Software,
  taints: Taint[] | undefined,
): string | undefined {
  const wanted = wantedSoftware(args, host);
  const hasSetup = running.settings !== settingsOf(host, undefined).settings;
  const flags = running.flags?.length ? ` (its flags are ${listOf(running.flags)})` : "";
  const differences = [
    running.version !== wanted.version &&
      `it runs Kubernetes ${running.version}, and spec.version is ${quote(args.spec.version)}`,
    running.cri !== wanted.cri &&
      `it runs containerd ${running.cri}, and spec.cri.version is ${quote(args.spec.cri.version)}`,
    running.settings !== wanted.settings &&
      (hasSetup
        ? `it has another setup.kubeletArgs, setup.env or ipv6 than the program${flags}`
        : "it has no setup.kubeletArgs or setup.env, and the program has"),
    ...findEvictingTaints(host.taints, taints).map((taint) => `it lacks the taint ${quote(taintId(taint))}`),
  ].filter((difference) => difference !== false);
  if (differences.length === 0) return undefined;
  return `Adopting ${addressOf(host)} would drain it: ${differences.join("; ")}. ${AS_IT_IS}`;
}

/** The labels, annotations and taints that a host has in the live spec, and not in the program. */
function findDropped(host: Host, live: Host): string[] {
  const keys = (["labels", "annotations"] as const).flatMap((section) =>
    Object.entries(live[section] ?? {}).flatMap(([key, value]) =>
      host[section]?.[key] === undefined ? `${key}=${value}` : [],
    ),
  );
  const taints = (live.taints ?? []).map(taintId).filter((id) => !host.taints?.map(taintId).includes(id));
  return [...keys, ...taints];
}

/** The refusals of taking over a pool whose hosts are `members`. */
export function checkAdoptedPool(args: Args, live: Args["spec"], members: Record<string, Partial<Member>>): string[] {
  const liveHosts = new Map(hostsOf({ ...args, spec: live }).map((host) => [addressOf(host), host]));
  const { remove } = leavers(args, Object.keys(members));
  const refusals = activeHosts(args).flatMap((host) => {
    const address = addressOf(host);
    const [running, before = host] = [members[address]?.software, liveHosts.get(address)];
    const dropped = findDropped(host, before).map(quote);
    return [
      running && checkAdoptedHost(args, host, running, before.taints),
      dropped.length > 0 ? `Adopting ${address} would drop ${listOf(dropped)} from its Node. ${AS_IT_IS}` : undefined,
    ];
  });
  if (remove.length > 0)
    refusals.push(`Adopting the pool would reset ${listOf(remove)}, which spec.pool lacks. ${AS_IT_IS}`);
  return refusals.filter((refusal) => refusal !== undefined);
}

/** The refusal of hosts that another pool lists. The ways that keep them working come first. */
export function describeTakenHosts(addresses: string[], pool: Live<PoolShape>, owner: string): string {
  const { name, namespace } = pool.metadata;
  const taken = `spec.pool has ${listOf(addresses)}, which ${addresses.length > 1 ? "are hosts" : "is a host"} of the pool ${qualifiedName(pool.metadata)}`;
  const orMove = "To move a host, remove it there first, which drains and resets it.";
  const mark = ownerOf(pool);
  const [ours, theirs] = [parseUrn(owner), parseUrn(mark ?? "")];
  if (mark !== owner && ours.stack === theirs.stack && ours.project === theirs.project) {
    const alias = ours.type === theirs.type ? `{ name: ${JSON.stringify(theirs.name)} }` : JSON.stringify(mark);
    return `${taken}. If you renamed or moved that resource, add the option aliases: [${alias}]. ${orMove}`;
  }
  const whose = mark ? `${mark}${mark === owner ? " of another stack with the same name" : ""}` : "no stack";
  return (
    `${taken}, which belongs to ${whose}. To take that pool over, set metadata to { name: ${quote(name)}, namespace: ` +
    `${quote(namespace)} } and adopt: ${JSON.stringify(mark ?? true)}. ${orMove}`
  );
}
