// Brings hosts to the cluster's configuration. A new one is stored only after every master has run it, so no join or
// upgrade ever starts from one that does not work.
import { createHash, X509Certificate } from "node:crypto";
import { parse } from "yaml";
import { isCordonedByUs, isReady, type Node, uncordon } from "../../../clients/kubernetes/nodes/node";
import { findVersionIn } from "../../../clients/kubernetes/nodes/versions";
import { FleetError } from "../../../common/errors";
import { valueAt } from "../../../common/json";
import { withRollback } from "../../../common/rollback";
import { listOf } from "../../../common/text";
import { urlHostOf } from "../addresses";
import { type SettingsChange, findSettingsChange } from "../control-plane/edits";
import {
  compareHostFile,
  type FileChange,
  HOST_FILES,
  type KubeadmFile,
  type KnownSettings,
  listFlags,
} from "../control-plane/host-files";
import { listDeclaredSettings, listSettings, nameOf, type Part, partOf } from "../control-plane/settings";
import {
  observeConfiguration,
  recordRevisions,
  revisionsOn,
  storeConfiguration,
  UNFINISHED,
} from "../control-plane/stored-configuration";
import { initializesCluster, isMaster, maxUnavailable } from "../hosts";
import { type KubeadmHost, renderKubeletFile, renderPhaseFile } from "../kubeadm";
import { type ClusterOperation, onEachHost } from "../operation";
import type { ReconfiguredHost } from "../plan/changes";
import { hostEffect } from "../plan/effects";
import type { Inputs, RemoteHost } from "../remote-host";
import { removeDroppedFiles } from "./files";
import { withJournals } from "./journals";
import { awaitReady, drainHost, readOwnNode } from "./nodes";
import { HAS_PATCHES, NEW_FILES, PREPARE, RENDER, REPLACE, WORK } from "./reconfigure-scripts";

interface Rollout extends SettingsChange {
  known: KnownSettings;
}

export async function reconfigureHosts(operation: ClusterOperation, hosts: ReconfiguredHost[]): Promise<void> {
  const { args, kube, context } = operation;
  const stored = await observeConfiguration(context, kube, { withKubelet: true });
  if (!stored) throw new FleetError("The ConfigMap kube-system/kubeadm-config cannot be read. Restore it.");
  const change = findSettingsChange(args, stored);
  const changed = [...new Set([...stored.changed, ...change.edits.map(nameOf)])];
  const isOwner = initializesCluster(args);
  if (isOwner) {
    await storeConfiguration(kube, [], { applied: change.applied, revisions: stored.revisions, changed });
    delete context.secrets.appliedSettings;
  }

  const rollout = { ...change, known: { changed, stored: listSettings(stored).map(nameOf) } };
  const concurrency = { atOnce: maxUnavailable(args), stopOnFailure: true, hasCanary: true };
  await onEachHost("reconfigure", hosts, concurrency, (host) => reconfigureHost(operation, host, rollout));
  if (!isOwner) return;
  const record = { applied: listDeclaredSettings(args), revisions: change.revisions, changed };
  await storeConfiguration(kube, change.edits, record);
}

async function reconfigureHost(
  operation: ClusterOperation,
  { address, parts }: ReconfiguredHost,
  rollout: Rollout,
): Promise<void> {
  const { args, kube, ssh, membership, context } = operation;
  const member = membership.hosts[address];
  const node = member && (await readOwnNode(operation, member));
  if (!member || !node) throw new FleetError("Someone has deleted its Node.");
  const record = (revisionOf: (part: Part) => string | undefined): Promise<void> =>
    recordRevisions(kube, member.node, {
      ...revisionsOn(node),
      ...Object.fromEntries(parts.map((part) => [part, revisionOf(part)])),
    });

  const remote = await ssh.open(address, member);
  const host = await inspectHost(operation, remote, node);
  const changes = await renderFiles(remote, host, parts, rollout);
  assertLosesNothing(changes, parts);
  const replaced = [...changes.values()].flatMap((change) => change.replaced);
  if (replaced.length > 0)
    context.log.warn(`${address} also gets the cluster's configuration for ${listOf(replaced)}, in which it differed.`);

  const files = [...changes.keys()];
  const drained = [...changes.values()].some(({ resources }) => resources.length > 0);
  // A host that was out of service before stays so, for the step that took it out.
  const restore = drained && !isCordonedByUs(node);
  if (files.length > 0) {
    if (drained) context.assertPlanned([hostEffect("drain", address)]);
    if (drained) await drainHost(operation, host.node, { restore });
    await record(() => UNFINISHED);
    const replace = (): Promise<void> => replaceFiles(remote, host, files, drained);
    // The host has put its old files back by then.
    await withRollback(replace, async () => void (restore && (await uncordon(kube, host.node))), context.log);
  }
  if (files.includes(HOST_FILES.kubelet))
    await withJournals(remote, awaitReady(operation, host.node, { networkOptional: !isReady(node) }));
  await record((part) => rollout.revisions[part]);
  if (isMaster(args)) await removeDroppedFiles(operation, remote);
  if (restore) await uncordon(kube, host.node);
}

function assertLosesNothing(changes: Map<KubeadmFile, FileChange>, planned: Part[]): void {
  for (const [{ path }, { lost, resources }] of changes) {
    if (lost.length > 0) {
      throw new FleetError(
        `Someone has set ${listOf(lost)} in ${path} alone, and the new file would undo that. Put it in the program, or undo it on the host.`,
      );
    }
    if (resources.length > 0 && !planned.includes("kubeletResources")) {
      throw new FleetError(
        `${path} differs from the ConfigMap kubelet-config in ${listOf(resources)}, which only a drain can change safely. Put it in kubeadm.kubeletConfiguration, or make the two agree.`,
      );
    }
  }
}

const inputsOf = ({ node, address, port }: KubeadmHost): Inputs => ({
  node,
  host: urlHostOf(address),
  port: String(port ?? ""),
});

const readFile = (remote: RemoteHost, path: string): Promise<string> => remote.read('cat "$in_path"', { path });

const newVersionOf = ({ path }: KubeadmFile): string => `${NEW_FILES}/${path.split("/").at(-1)}`;

/** A master keeps the address, port and version that its API server has, also in the middle of an upgrade. */
async function inspectHost({ args }: ClusterOperation, remote: RemoteHost, node: Node): Promise<KubeadmHost> {
  const manifest: unknown = isMaster(args) ? parse(await readFile(remote, HOST_FILES.apiServer.path)) : undefined;
  const flags = new Map(listFlags(manifest).map(({ name, value }) => [name, value]));
  const tag = /:(v[^:@/]+)(@.*)?$/.exec(String(valueAt(manifest, ["spec", "containers", 0, "image"])))?.[1];
  const host = {
    node: node.metadata.name,
    address: flags.get("advertise-address") ?? remote.address,
    port: flags.has("secure-port") ? Number(flags.get("secure-port")) : undefined,
    version: findVersionIn(tag ?? node.status?.nodeInfo?.kubeletVersion) ?? args.spec.version,
  };
  const log = await remote.change(PREPARE, inputsOf(host));
  return { ...host, hasPatches: log.includes(HAS_PATCHES) };
}

/** The kubelet would not start a pod without them, and say so only after the old one has ended. */
function listNeededPaths({ wanted }: Rollout, part: Part): string[] {
  return listSettings(wanted)
    .filter((setting) => partOf(setting) === part && setting.path[1] === "extraVolumes")
    .flatMap(({ value }) => value as { hostPath?: string; pathType?: string }[])
    .flatMap(({ hostPath, pathType }) => (hostPath && pathType && !pathType.endsWith("OrCreate") ? hostPath : []));
}

/** Writes the new files aside, and returns those that differ from the present ones. */
async function renderFiles(
  remote: RemoteHost,
  host: KubeadmHost,
  parts: Part[],
  rollout: Rollout,
): Promise<Map<KubeadmFile, FileChange>> {
  const { wanted, edits, known } = rollout;
  const differing = new Map<KubeadmFile, FileChange>();
  for (const [file, part] of new Map(parts.map((part) => [HOST_FILES[part], part]))) {
    const cluster = file.key ? { ...wanted.cluster, certificatesDir: WORK } : wanted.cluster;
    await remote.change(RENDER, {
      config:
        file === HOST_FILES.kubelet ? renderKubeletFile(host, cluster, wanted.kubelet) : renderPhaseFile(host, cluster),
      phase: file.phase,
      files: [file.key ?? [], file.path].flat().join(" "),
      needed: listNeededPaths(rollout, part).join("\n"),
      strict: edits.some((edit) => HOST_FILES[partOf(edit)] === file),
    });
    const texts = { present: await readFile(remote, file.path), rendered: await readFile(remote, newVersionOf(file)) };
    const change = compareHostFile(file, texts, known);
    if (change) differing.set(file, change);
  }
  return differing;
}

async function replaceFiles(
  remote: RemoteHost,
  host: KubeadmHost,
  files: KubeadmFile[],
  drained: boolean,
): Promise<void> {
  const { certSANs } = HOST_FILES;
  const certificate = files.includes(certSANs) && new X509Certificate(await readFile(remote, newVersionOf(certSANs)));
  const publicKey = certificate && certificate.publicKey.export({ type: "spki", format: "der" });
  await remote.change(REPLACE, {
    ...inputsOf(host),
    files: files.flatMap(({ key, path }) => (key ? [key, path] : path)).join(" "),
    pin: publicKey && createHash("sha256").update(publicKey).digest("base64"),
    drained,
  });
}
