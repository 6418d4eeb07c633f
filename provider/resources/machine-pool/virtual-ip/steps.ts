// Setting keepalived up on the masters, keeping its peers in step, and taking it away.
import { isIPv6 } from "node:net";
import { FleetError } from "../../../common/errors";
import { listOf } from "../../../common/text";
import { notYet } from "../../../common/wait";
import { addressOf, splitEndpoint, urlHostOf } from "../addresses";
import { declaredClusterSettings } from "../cluster-settings";
import { hostsOf, isLeftAlone, virtualAddressOf } from "../hosts";
import { endpointOf } from "../kubeadm";
import { HOSTS_AT_ONCE, onEachHost, type PoolOperation } from "../operation";
import { formatProblems } from "../preflight/checks";
import { gatherFacts } from "../preflight/facts";
import { completeProxyVariables } from "../proxy";
import type { RemoteHost } from "../remote-host";
import type { KeepalivedSettings } from "../schema";
import { holdsVirtualIP, type KeepalivedFacts, readKeepalivedFacts } from "./facts";
import { findAddressConflict, findVirtualIPProblems } from "./preflight";
import { CONFIGURE, HAND_OVER, REMOVE } from "./scripts";
import { findOutdated, renderConfig, type SettingsByHost, wantedSettings } from "./settings";

const ELECTION_TIMEOUT_MS = 90_000;
const RESOLVE = `getent ahosts "$in_host" | cut -d ' ' -f 1`;

interface Master {
  address: string;
  remote: RemoteHost;
  found: KeepalivedFacts;
}

const appliedOf = ({ context }: PoolOperation): SettingsByHost => context.privateState.keepalived ?? {};

const wantedOf = (operation: PoolOperation): SettingsByHost =>
  wantedSettings(operation.args, Object.keys(operation.membership.hosts), appliedOf(operation));

function record(operation: PoolOperation, address: string, settings: KeepalivedSettings | undefined): void {
  const entries = Object.entries({ ...appliedOf(operation), [address]: settings }).filter(([, value]) => value);
  operation.context.privateState.keepalived = entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

async function inspectMasters({ ssh, membership, args }: PoolOperation, addresses: string[]): Promise<Master[]> {
  const env = completeProxyVariables(args, declaredClusterSettings(args));
  const members = Object.entries(membership.hosts).filter(([address]) => addresses.includes(address));
  const masters = new Map<string, Master>();
  const routes = members.map(([address, route]) => ({ address, route }));
  await onEachHost("look at keepalived on", routes, { atOnce: HOSTS_AT_ONCE }, async ({ address, route }) => {
    const remote = (await ssh.open(address, route)).withEnv(env);
    masters.set(address, { address, remote, found: await readKeepalivedFacts(remote, virtualAddressOf(args)) });
  });
  return routes.flatMap(({ address }) => masters.get(address) ?? []);
}

async function configure(operation: PoolOperation, master: Master, settings: KeepalivedSettings): Promise<void> {
  const { address, remote, found } = master;
  const device = settings.device ?? found.devices[0] ?? "";
  record(operation, address, { ...settings, stale: true });
  if (!found.isInstalled) await operation.installer.installPackage(remote, await gatherFacts(remote), "keepalived");
  await remote.change(CONFIGURE, {
    address: `${settings.address}/${isIPv6(settings.address) ? 128 : 32} dev ${device}`,
    endpoint: endpointOf(operation.args),
    config: renderConfig(settings, { source: found.addresses[settings.source] ?? device, address: device }),
  });
  record(operation, address, settings);
}

/** An address is given up only if the endpoint no longer leads to it. */
async function assertEndpointStays({ args }: PoolOperation, masters: Master[]): Promise<void> {
  const leaving = masters.find(
    ({ found }) => found.hasJoined && found.configured && found.configured !== virtualAddressOf(args),
  );
  if (!leaving) return;
  const { remote, found } = leaving;
  const host = splitEndpoint(found.endpoint)?.host;
  if (host !== found.configured && !(await remote.read(RESOLVE, { host })).split("\n").includes(found.configured ?? ""))
    return;
  throw new FleetError(
    `controlPlane.virtualIP gives up ${found.configured}, but the endpoint ${host} leads there, so nothing could reach ` +
      "the cluster. Keep that address, or point the name at the masters' own addresses first.",
  );
}

/** The preflight of masters that have joined, and get another address or interface than they have. */
async function assertCanCarry(operation: PoolOperation, masters: Master[]): Promise<void> {
  const { args } = operation;
  const [applied, wanted] = [appliedOf(operation), wantedOf(operation)];
  const changing = masters.filter(
    ({ address, found }) =>
      wanted[address] &&
      (!found.isInstalled ||
        found.configured !== wanted[address].address ||
        applied[address]?.device !== wanted[address].device),
  );
  const rows = await Promise.all(
    changing.map(async ({ address, remote }, index) => {
      const host = hostsOf(args).find((declared) => addressOf(declared) === address);
      const isNew =
        !Object.values(applied).some((settings) => settings?.address === virtualAddressOf(args)) && index === 0;
      const problems = [
        ...(host ? await findVirtualIPProblems(operation, { host, remote, facts: await gatherFacts(remote) }) : []),
        ...(isNew ? await findAddressConflict(args, [remote, ...masters.map((master) => master.remote)]) : []),
      ];
      return problems.map((problem) => ({ address, ...problem }));
    }),
  );
  if (rows.flat().length === 0) return;
  throw new FleetError(
    `controlPlane.virtualIP cannot be set up, so it is left as it is.\n${formatProblems(rows.flat())}`,
  );
}

/** Brings the members that have joined, or have begun to, up to date. The others get theirs when they are prepared. */
async function updateMasters(operation: PoolOperation, except?: string): Promise<void> {
  const { args, membership } = operation;
  const members = Object.keys(membership.hosts);
  for (const address of Object.keys(appliedOf(operation)))
    if (!members.includes(address)) record(operation, address, undefined);
  const outdated = findOutdated(args, members, appliedOf(operation)).filter((address) => address !== except);
  const masters = (await inspectMasters(operation, outdated)).filter(
    ({ found }) => found.claim === membership.claim && (found.hasJoined || found.configured),
  );
  await assertEndpointStays(operation, masters);
  await assertCanCarry(operation, masters);
  const wanted = wantedOf(operation);
  await onEachHost("set up keepalived on", masters, { atOnce: 1, stopOnFailure: true }, async (master) => {
    const settings = wanted[master.address];
    if (settings) return configure(operation, master, settings);
    await master.remote.change(REMOVE);
    record(operation, master.address, undefined);
  });
}

/** Runs before kubeadm does on a master. The holder has to advertise to it, or it would take the address too. */
export async function prepareVirtualIP(operation: PoolOperation, remote: RemoteHost): Promise<void> {
  const { address } = remote;
  const settings = wantedOf(operation)[address];
  if (!settings) return;
  await updateMasters(operation, address);
  await configure(operation, { address, remote, found: await readKeepalivedFacts(remote, settings.address) }, settings);
}

/** Ends once one master holds the address. A master that is left alone may be that one. */
export async function syncVirtualIP(operation: PoolOperation): Promise<void> {
  const { args, context } = operation;
  await updateMasters(operation);
  const address = virtualAddressOf(args);
  const running = Object.keys(appliedOf(operation));
  const asked = running.filter((member) => !isLeftAlone(args, member));
  if (!address || asked.length === 0) return;
  const hint = `See "journalctl -u compute-fleet-keepalived" on the masters, and let IP protocol 112 pass between them.`;
  await context.waitFor(
    `one master to hold ${address}`,
    async () => {
      const holders = (await inspectMasters(operation, asked)).filter(({ found }) => holdsVirtualIP(found));
      if (holders.length > 1) return notYet(`${listOf(holders.map((holder) => holder.address))} each hold it`);
      return holders.length > 0 || asked.length < running.length || notYet("no master with a ready API server has it");
    },
    { deadline: context.deadline.within(ELECTION_TIMEOUT_MS, hint) },
  );
}

/** Runs before a master leaves etcd, while its API server still answers. */
export async function handOverVirtualIP(operation: PoolOperation, address: string): Promise<void> {
  const settings = appliedOf(operation)[address];
  if (!settings && !virtualAddressOf(operation.args)) return;
  for (const { remote, found } of await inspectMasters(operation, [address])) {
    if (!found.configured || found.claim !== operation.membership.claim) return;
    record(operation, address, settings && { ...settings, stale: true });
    if (holdsVirtualIP(found)) await remote.change(HAND_OVER, { host: urlHostOf(found.configured) });
    await remote.change(REMOVE);
  }
}
