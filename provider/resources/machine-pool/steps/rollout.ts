// Changing hosts that have joined, a few at a time.
import { NODE } from "../../../clients/kubernetes/objects";
import { cordon, isReady, type Node, uncordon } from "../../../clients/kubernetes/nodes/node";
import { FleetError, messageOf } from "../../../common/errors";
import { withRollback } from "../../../common/rollback";
import { configurationOn, type ConfigurationRecord, withConfiguration } from "../configuration-record";
import { awaitHealthyEtcd } from "../control-plane/etcd";
import { awaitApiServer } from "../control-plane/masters";
import { type ConfigurationChange, findConfigurationChange, wantedConfiguration } from "../host-configuration";
import { isMaster, maxUnavailable } from "../hosts";
import { type ClusterOperation, onEachHost } from "../operation";
import type { InspectedHost } from "../preflight";
import { readSoftware } from "../preflight/facts";
import { applyConfiguration, findBootToEnd, readProgress, runSetup } from "./configuration";
import { chooseUpgradeSettings } from "./containerd";
import { writeFiles } from "./files";
import { withJournals } from "./journals";
import { awaitReady, drainHost } from "./nodes";
import { awaitBootReported, rebootHost } from "./reboot";
import { AWAIT_KUBELET } from "./scripts";

export type RolledHost = InspectedHost & { configuration?: ConfigurationChange };

/** A kubelet that has just started, or whose containerd has, may restart the API server. */
const SETTLING_SECONDS = 8;

/**
 * Works on `rollout.maxUnavailable` hosts at once, and starts no further one after a failure. Where the program's own
 * files or scripts come into it, the first host is a canary, and goes alone. `verb` follows "could not".
 */
export function rollHosts<Host extends RolledHost>(
  { args, ssh }: ClusterOperation,
  verb: string,
  hosts: Host[],
  work: (host: Host) => Promise<void>,
): Promise<void> {
  const hasCanary = Boolean(args.setup?.verify) || hosts.some(({ configuration }) => configuration);
  return onEachHost(verb, hosts, { atOnce: maxUnavailable(args), stopOnFailure: true, hasCanary }, async (host) => {
    // It has been idle since the preflight, and its bastion may be among the hosts that have rebooted.
    if (host.remote.session.isLost) await host.remote.session.redial(ssh.timeoutMs);
    await work(host);
  });
}

async function updateRecord(
  { kube }: ClusterOperation,
  name: string,
  update: (record: ConfigurationRecord) => ConfigurationRecord,
): Promise<ConfigurationRecord> {
  const node = await kube.update<Node>(NODE, { name }, (current) =>
    withConfiguration(current, update(configurationOn(current) ?? { files: {} })),
  );
  const record = configurationOn(node);
  if (!record) throw new FleetError(`Someone has deleted the Node ${name}.`);
  return record;
}

/** The files and the script. From here until `finishConfiguration`, the Node says that the host is not done. */
export async function startConfiguration(
  operation: ClusterOperation,
  host: RolledHost,
  hasPods = false,
): Promise<void> {
  const { remote, node, configuration } = host;
  if (!configuration) return;
  if (configuration.onlyRepairs) return writeFiles(operation, remote);
  const found = chooseUpgradeSettings(operation.args, await readSoftware(remote));
  // An empty digest equals none, so these are named again whatever the program says next time.
  const touched = Object.fromEntries([...configuration.written, ...configuration.dropped].map((path) => [path, ""]));
  const { containerd } = await updateRecord(operation, node, (record) => ({
    ...record,
    files: { ...record.files, ...touched },
    unfinished: true,
    containerd: found && (record.containerd ?? found),
  }));
  await applyConfiguration(operation, host, { settings: containerd, hasPods });
}

/** The reboot, if one is due, and `setup.verify`. Returns once the Node's status is of the host's present boot. */
export async function rebootAndVerify(operation: ClusterOperation, host: RolledHost): Promise<void> {
  const { remote, node, address, configuration } = host;
  const bootId = configuration?.reboots ? await findBootToEnd(remote) : undefined;
  if (bootId) {
    if (isMaster(operation.args)) await awaitHealthyEtcd(operation, address);
    await updateRecord(operation, node, (record) => ({ ...record, rebootedAt: new Date().toISOString() }));
    await rebootHost(operation, remote, bootId);
  } else if (configuration) {
    await remote.session.redial(operation.ssh.timeoutMs).catch((error: unknown) => {
      throw new FleetError(`After its files and script, a new login fails. ${messageOf(error)}`);
    });
  }
  await runSetup(operation, host, "verify");
  if (!configuration) return;
  await remote.change(AWAIT_KUBELET);
  if (isMaster(operation.args)) await awaitApiServer(remote, SETTLING_SECONDS);
  if (configuration.reboots) await withJournals(remote, awaitBootReported(operation, node, remote));
}

export async function finishConfiguration(operation: ClusterOperation, host: RolledHost): Promise<void> {
  if (!host.configuration) return;
  if (!host.configuration.onlyRepairs)
    await updateRecord(operation, host.node, () => wantedConfiguration(operation.args.setup));
  delete operation.membership.hosts[host.address]?.editedFiles;
}

/** For a Node that has just joined, or that has lost its record. */
export async function copyRecordFromHost(
  operation: ClusterOperation,
  { remote, node, facts }: InspectedHost,
): Promise<void> {
  if (!facts.wasConfigured && !findConfigurationChange(operation.args.setup)) return;
  const configuration = (await readProgress(remote))?.configuration;
  if (!configuration) return;
  await operation.kube.update<Node>(NODE, { name: node }, (current) =>
    configurationOn(current) ? undefined : withConfiguration(current, configuration),
  );
}

/** For hosts whose software stays. */
export function configureHosts(operation: ClusterOperation, hosts: RolledHost[]): Promise<void> {
  return rollHosts(operation, "configure", hosts, (host) => configureHost(operation, host));
}

async function configureHost(operation: ClusterOperation, host: RolledHost): Promise<void> {
  const { args, kube, context } = operation;
  const { node: name, remote, configuration } = host;
  const node = await kube.get<Node>(NODE, { name });
  const wasInService = !configuration?.isResumed;
  const change = async (): Promise<void> => {
    await startConfiguration(operation, host, !configuration?.drains);
    await rebootAndVerify(operation, host);
    await withJournals(remote, awaitReady(operation, name, { networkOptional: !node || !isReady(node) }));
    if (isMaster(args)) await awaitHealthyEtcd(operation);
  };

  if (configuration?.onlyRepairs) {
    await startConfiguration(operation, host);
  } else {
    if (isMaster(args) && wasInService) await awaitHealthyEtcd(operation);
    if (configuration?.drains) await drainHost(operation, name, { restore: wasInService });
    // A host that fails takes no new pods, whether or not it was drained.
    await (configuration?.drains ? change() : withRollback(change, () => cordon(kube, name), context.log));
  }
  await finishConfiguration(operation, host);
  await uncordon(kube, name);
}
