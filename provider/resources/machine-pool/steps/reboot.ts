// Rebooting a host, and waiting until it is back.
import { NODE } from "../../../clients/kubernetes/objects";
import type { Node } from "../../../clients/kubernetes/nodes/node";
import { HostKeyChanged } from "../../../clients/ssh/dial";
import { durationInMs } from "../../../common/duration";
import { FleetError } from "../../../common/errors";
import { type Deadline, notYet, type NotYet } from "../../../common/wait";
import { configurationOn } from "../configuration-record";
import { nodeOf, type Nodes } from "../members";
import { type ClusterOperation, HOSTS_AT_ONCE, onEachHost, type PoolOperation } from "../operation";
import type { PoolArgs } from "../schema";
import type { RemoteHost } from "../remote-host";
import { nodeWait } from "./nodes";

export const BOOT_ID = "/proc/sys/kernel/random/boot_id";
const REBOOT_TIMEOUT = "15m";
const HINT = "Look at its console, or raise rollout.rebootTimeout. To go on without it, add it to skipHosts.";
/** The least and the most time for one login or question. A shorter one would hide the cause behind a time-out. */
const ATTEMPT_MS = { least: 5000, most: 30_000 };

/** Reboots only during the boot `in_boot`, so it can be run any number of times. Prints the host's state. */
const REBOOT = `
state=$(systemctl is-system-running 2>/dev/null || true)
if [ "$(cat ${BOOT_ID})" != "$in_boot" ] || [ "$state" = stopping ]; then echo "$state"
elif said=$(systemctl reboot 2>&1); then echo stopping
else echo "refused $said"; fi`;

/** What `REBOOT` prints while the host is not back. A host with a failed unit, or in any other state, is. */
const UNDER_WAY: Record<string, string> = {
  "": "systemd does not answer",
  stopping: "it is shutting down",
  initializing: "it is starting",
  starting: "it is starting",
};
/** A unit that never finishes its start leaves systemd at `starting` for good. */
const STARTING_MS = 3 * 60_000;

function rebootTimeoutMs({ rollout }: PoolArgs): number {
  return durationInMs(rollout?.rebootTimeout ?? REBOOT_TIMEOUT) ?? 0;
}

/** With no `bootId`, it only waits. A host that boots may refuse a good login, so only another host key ends it early. */
async function awaitBoot(
  { context }: PoolOperation,
  remote: RemoteHost,
  deadline: Deadline,
  bootId?: string,
): Promise<void> {
  let isFirst = true;
  let startingSince: number | undefined;
  const ask = async (): Promise<string> => {
    const limitMs = Math.max(ATTEMPT_MS.least, Math.min(ATTEMPT_MS.most, deadline.remainingMs));
    if (remote.session.isLost) await remote.session.redial(limitMs);
    return (await remote.read(REBOOT, { boot: bootId }, limitMs)).trim();
  };
  const probe = async (): Promise<NotYet | undefined> => {
    const mayRefuse = isFirst;
    isFirst = false;
    const state = await ask().catch((error: unknown) => {
      if (error instanceof HostKeyChanged || !(error instanceof FleetError)) throw error;
      return notYet(error.message);
    });
    if (typeof state !== "string") return state;
    if (state.startsWith("refused")) {
      const refusal = `systemctl reboot fails (${remote.redact(state.slice("refused".length).trim())})`;
      if (mayRefuse) throw new FleetError(`${refusal}.`);
      return notYet(refusal);
    }
    if (state === "starting" && performance.now() - (startingSince ??= performance.now()) > STARTING_MS) return;
    return UNDER_WAY[state] ? notYet(UNDER_WAY[state]) : undefined;
  };
  await context.waitFor(`${remote.address} to come back from its reboot`, probe, { deadline, maxPauseMs: 3000 });
}

/** Ends the boot that has `bootId`, and returns when the host's services have started in another. */
export function rebootHost(operation: PoolOperation, remote: RemoteHost, bootId: string): Promise<void> {
  const { context, args } = operation;
  return awaitBoot(operation, remote, context.deadline.within(rebootTimeoutMs(args), HINT), bootId);
}

/** A reboot that a killed run began gets the rest of its time, where the preflight would call the host unreachable. */
export function awaitEarlierReboots(operation: PoolOperation, addresses: string[], nodes: Nodes): Promise<void> {
  const { args, context, membership, ssh } = operation;
  const hosts = addresses.map((address) => ({ address }));
  return onEachHost("wait for", hosts, { atOnce: HOSTS_AT_ONCE }, async ({ address }) => {
    const member = membership.hosts[address];
    const rebootedAt = Date.parse(configurationOn(nodeOf(args, member, nodes))?.rebootedAt ?? "");
    const leftMs = Math.min(rebootedAt - Date.now(), 0) + rebootTimeoutMs(args);
    if (!member || !(leftMs > ATTEMPT_MS.most)) return;
    context.log.progress(`Waiting for ${address} to come back from its reboot`);
    const deadline = context.deadline.within(leftMs, HINT);
    // The preflight tells why there is no login.
    const remote = await ssh.open(address, member, deadline.remainingMs).catch(() => undefined);
    if (remote) await awaitBoot(operation, remote, deadline);
  });
}

/** A Node stays Ready for a while after its host has gone, so its status counts only once it is of this boot. */
export async function awaitBootReported(operation: ClusterOperation, name: string, remote: RemoteHost): Promise<void> {
  const bootId = (await remote.read(`cat ${BOOT_ID}`)).trim();
  const probe = async (): Promise<NotYet | undefined> => {
    const node = await operation.kube.get<Node>(NODE, { name });
    return node?.status?.nodeInfo?.bootID === bootId ? undefined : notYet("its kubelet has not reported since");
  };
  await operation.context.waitFor(`the Node ${name} to report its reboot`, probe, nodeWait(operation));
}
