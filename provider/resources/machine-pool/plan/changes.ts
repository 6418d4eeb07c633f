// What has to happen to each host for the pool to be as its arguments say.
import { isCordonedByUs, type Node, type Taint } from "../../../clients/kubernetes/nodes/node";
import { sameJson } from "../../../common/json";
import { ifKnown } from "../../../framework/unknown";
import { addressOf, isListed } from "../addresses";
import { configurationOn } from "../configuration-record";
import type { Part } from "../control-plane/settings";
import {
  type ConfigurationChange,
  findConfigurationChange,
  findDroppedFiles,
  findPossibleChange,
  type HostConfiguration,
} from "../host-configuration";
import { activeHosts, hostsOf, isInMaintenance, isLeftAlone, maintenanceReasonOf } from "../hosts";
import { nodeOf, type Nodes, runningOn } from "../members";
import { taintsOf } from "../node-labels";
import { findEvictingTaints, maintenanceOf, taintId, withHostMetadata } from "../node-metadata";
import type { HostSoftware, PoolArgs, PoolMember } from "../schema";
import { sameSoftware, softwareAtNewAddress, wantedSoftware } from "../software";
import type { Host } from "../spec";

export interface ChangedHost {
  address: string;
  /** The name of its Node. Absent if it has none, or that is not known. */
  node?: string;
  /** What it does for `setup.files` and `setup.configure`. One that leaves drops all its files. */
  configuration?: ConfigurationChange;
}

export interface DeclaredHost extends ChangedHost {
  host: Host;
}

export interface JoinedHost extends DeclaredHost {
  running: HostSoftware;
  wanted: HostSoftware;
  /** The NoExecute taints that it is about to get. */
  newTaints: Taint[];
  editedFlags?: string[];
}

export interface ReconfiguredHost extends DeclaredHost {
  parts: Part[];
  /** Those of `parts` that the host may turn out to have already. */
  uncertain: Part[];
}

export interface HostChanges {
  /** `isMember` is set for a host on which the pool has begun to work before. */
  join: (DeclaredHost & { isMember: boolean })[];
  relabel: JoinedHost[];
  /** Like `relabel`, but pods have to be evicted first. */
  taint: JoinedHost[];
  upgrade: JoinedHost[];
  /** Only the `configuration` changes. A host that is upgraded too is not here, so it is drained once. */
  configure: JoinedHost[];
  /** Hosts that lack a change of kubeadm's configuration. Only `findHostChanges` finds them. */
  reconfigure: ReconfiguredHost[];
  remove: ChangedHost[];
  forget: ChangedHost[];
  /** Hosts that were found at a new address, which their kubelets do not have yet. */
  readdress: (DeclaredHost & { formerNodeIp: string })[];
  /** Hosts whose maintenance begins. With `isDrained`, only its reason is new. */
  maintain: (ChangedHost & { isDrained: boolean })[];
  /** Hosts whose maintenance ends. With `staysCordoned`, the cordon is someone else's. */
  resume: (DeclaredHost & { staysCordoned: boolean })[];
}

/** What is known of a host that the pool has. `running` is absent until it has joined. */
interface KnownHost {
  node?: string;
  running?: HostSoftware;
  taints?: Taint[];
  editedFlags?: string[];
  configuration?: HostConfiguration;
  mayLackConfiguration?: boolean;
  editedFiles?: string[];
  /** An earlier run took it out of service. */
  isCordoned?: boolean;
  formerNodeIp?: string;
  /** Set once it has been drained for maintenance. Only its Node has the reason, and tells if it was uncordoned since. */
  maintenance?: { reason?: string; isSchedulable?: boolean };
  hasOtherMetadata(host: Host): boolean;
}

/** A host with an unknown value is left out, so that a preview still shows what happens to the others. */
function compare(args: PoolArgs, known: Map<string, KnownHost>, target: Pick<PoolArgs, "setup"> = args): HostChanges {
  const changes: HostChanges = {
    join: [],
    relabel: [],
    taint: [],
    upgrade: [],
    configure: [],
    reconfigure: [],
    remove: [],
    forget: [],
    readdress: [],
    maintain: [],
    resume: [],
  };
  const compareHost = (host: Host): void => {
    const address = addressOf(host);
    const present = known.get(address);
    if (!present?.running) {
      const configuration = ifKnown(() => findConfigurationChange(target.setup));
      changes.join.push({ address, host, node: present?.node, configuration, isMember: present !== undefined });
      return;
    }
    const { node, formerNodeIp, isCordoned, editedFlags } = present;
    const running = formerNodeIp
      ? softwareAtNewAddress(present.running, formerNodeIp, host, args.setup)
      : present.running;
    if (formerNodeIp) changes.readdress.push({ address, host, node, formerNodeIp });
    if (present.maintenance) {
      const staysCordoned = isCordoned === false && !present.maintenance.isSchedulable;
      changes.resume.push({ address, host, node, staysCordoned });
    }
    const newTaints = findEvictingTaints(host.taints, present.taints);
    const wanted = wantedSoftware({ spec: args.spec, setup: target.setup }, host);
    const configuration =
      findConfigurationChange(target.setup, present.configuration, present.editedFiles) ??
      (present.mayLackConfiguration ? findPossibleChange(target.setup) : undefined);
    const joined = { address, host, node, running, wanted, newTaints, editedFlags, configuration };
    const hasSoftware = sameSoftware(running, wanted) && !editedFlags;
    const isCurrent = hasSoftware && !configuration;
    // A host that is out of service goes first, so that no further one is taken out beside it.
    const rollout = hasSoftware ? changes.configure : changes.upgrade;
    if (!isCurrent) rollout[isCordoned || configuration?.isResumed ? "unshift" : "push"](joined);
    if (newTaints.length > 0) changes.taint.push(joined);
    else if (present.hasOtherMetadata(host) || (isCurrent && isCordoned)) changes.relabel.push(joined);
  };
  for (const host of ifKnown(() => activeHosts(args)) ?? []) ifKnown(() => compareHost(host));

  for (const [address, { node, maintenance }] of known) {
    if (!node || !ifKnown(() => isInMaintenance(args, address))) continue;
    const isDrained = maintenance !== undefined && !maintenance.isSchedulable;
    const hasOtherReason =
      maintenance?.reason && maintenance.reason !== ifKnown(() => maintenanceReasonOf(args, address));
    if (!isDrained || hasOtherReason) changes.maintain.push({ address, node, isDrained });
  }

  ifKnown(() => {
    const declared = new Set(hostsOf(args).map(addressOf));
    for (const [address, { node, configuration }] of known) {
      if (declared.has(address)) continue;
      if (isListed(args.forgetHosts, address)) changes.forget.push({ address, node });
      else if (!isLeftAlone(args, address))
        changes.remove.push({ address, node, configuration: findDroppedFiles(configuration) });
    }
  });
  return changes;
}

export function compareWithNodes(args: PoolArgs, members: Record<string, PoolMember>, nodes: Nodes): HostChanges {
  const describe = (node: Node | undefined): KnownHost => ({
    node: node?.metadata.name,
    running: runningOn(node),
    taints: node?.spec?.taints,
    configuration: configurationOn(node),
    isCordoned: node && isCordonedByUs(node),
    maintenance: maintenanceOf(node)
      ? { reason: maintenanceOf(node), isSchedulable: !node?.spec?.unschedulable }
      : undefined,
    hasOtherMetadata: (host) => node !== undefined && withHostMetadata(node, args, host) !== undefined,
  });
  const known = Object.entries(members).map(
    ([address, member]) =>
      [
        address,
        {
          ...describe(nodeOf(args, member, nodes)),
          formerNodeIp: member.formerNodeIp,
          editedFlags: member.editedFlags,
          editedFiles: member.editedFiles,
        },
      ] as const,
  );
  return compare(args, new Map(known));
}

export interface PoolRecord {
  /** The hosts of the spec that was last applied. */
  declared: Host[];
  members: Record<
    string,
    Pick<
      Partial<PoolMember>,
      "node" | "software" | "editedFlags" | "editedFiles" | "from" | "inMaintenance" | "formerNodeIp"
    >
  >;
  /** What the `setup` that was last applied asks for. */
  configuration?: HostConfiguration;
  /** Whether the last deployment may not have brought that to a host. */
  mayHaveMissed?(address: string): boolean;
  /** The `setup` that the hosts are to have. */
  setup: PoolArgs["setup"];
}

/** For Nodes that cannot be asked, or that are an operator's: takes them to be as they were last declared. */
export function compareWithRecord(args: PoolArgs, record: PoolRecord): HostChanges {
  const declared = new Map(record.declared.map((host) => [addressOf(host), host]));
  const metadataOf = (host: Host): unknown => {
    const taints = taintsOf(args.spec.role, host).map((taint) => [taintId(taint), taint.value ?? ""]);
    return [host.labels, host.annotations, Object.fromEntries(taints)];
  };
  const known = Object.entries(record.members).map(
    ([address, { from, inMaintenance, formerNodeIp, node, software, editedFlags, editedFiles }]): [
      string,
      KnownHost,
    ] => {
      const before = declared.get(address);
      const hasOtherMetadata = (host: Host): boolean => !sameJson(metadataOf(host), metadataOf(before ?? host));
      const maintenance = inMaintenance ? {} : undefined;
      return [
        address,
        {
          maintenance,
          formerNodeIp,
          node,
          running: software,
          taints: (from ?? before)?.taints,
          editedFlags,
          configuration: record.configuration,
          mayLackConfiguration: from !== undefined || record.mayHaveMissed?.(address),
          editedFiles,
          hasOtherMetadata,
        },
      ];
    },
  );
  return compare(args, new Map(known), record);
}

export function addressesIn(hosts: ChangedHost[]): string[] {
  return hosts.map(({ address }) => address);
}

export function isDrainedToConfigure({ configuration }: ChangedHost): boolean {
  return configuration?.drains === true && !configuration.isUncertain;
}

export function isDrainedToReconfigure({ parts, uncertain }: ReconfiguredHost): boolean {
  return parts.includes("kubeletResources") && !uncertain.includes("kubeletResources");
}

/** The Nodes from which pods are evicted, and among them those that leave the cluster. */
export function listDrainedNodes({ maintain, taint, upgrade, configure, reconfigure, remove }: HostChanges): {
  drained: string[];
  leaving: string[];
} {
  const namesOf = (hosts: ChangedHost[]): string[] => [...new Set(hosts.flatMap(({ node }) => node ?? []))];
  const entering = maintain.filter(({ isDrained }) => !isDrained);
  return {
    drained: namesOf([
      ...entering,
      ...taint,
      ...upgrade,
      ...configure.filter(isDrainedToConfigure),
      ...reconfigure.filter(isDrainedToReconfigure),
      ...remove,
    ]),
    leaving: namesOf(remove),
  };
}

export function changesSoftware({ join, upgrade }: HostChanges): boolean {
  return join.length + upgrade.length > 0;
}
