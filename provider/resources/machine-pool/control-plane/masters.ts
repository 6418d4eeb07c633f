import { FleetError, messageOf } from "../../../common/errors";
import type { Live } from "../../../framework/types";
import { HostKeyChanged } from "../../../clients/ssh/dial";
import { isLeftAlone } from "../hosts";
import type { ClusterOperation } from "../operation";
import { membershipOn } from "../membership";
import type { RemoteHost, HostScript } from "../remote-host";
import { MACHINE_POOL, type PoolMember, type PoolTypes } from "../schema";
import { CLIENT_CERTIFICATE, READ_API_PORT } from "./paths";

export class NoRunningMaster extends FleetError {}

const RUNS_CONTROL_PLANE = `[ -s /etc/kubernetes/admin.conf ] && [ -d /etc/kubernetes/pki/etcd ] || { echo "It has not joined." >&2; exit 1; }`;

const SETTLE: HostScript = {
  name: "settle",
  minutes: 10,
  script: `
${READ_API_PORT}
ready() { curl -fsSk -m 5 -o /dev/null --noproxy '*' ${CLIENT_CERTIFICATE} "https://localhost:$port/readyz"; }
streak=0
while [ $streak -lt "$in_streak" ]; do
  sleep 1
  if ready; then streak=$((streak + 1)); else streak=0; fi
done`,
};

/**
 * Waits until a master's own API server, and so its etcd, has been ready for some seconds on end. One that is starting
 * refuses every request as forbidden, and a load balancer may send requests to it all the same.
 */
export async function awaitApiServer(remote: RemoteHost, seconds: number): Promise<void> {
  await remote.change(SETTLE, { streak: String(seconds) });
}

/** The pool's own hosts, then those of the other master pools of its cluster. */
async function* listMasters({ membership, context, args }: ClusterOperation): AsyncIterable<[string, PoolMember]> {
  yield* Object.entries(membership.hosts);
  for (const pool of await context.kube.list<Live<PoolTypes>>(MACHINE_POOL, { namespace: args.metadata.namespace })) {
    const theirs = membershipOn(pool);
    const isOtherMasterPool = pool.metadata.name !== args.metadata.name && pool.spec?.role === "master";
    if (isOtherMasterPool && theirs && theirs.cluster?.id === membership.cluster?.id)
      yield* Object.entries(theirs.hosts).filter(([, { inMaintenance }]) => !inMaintenance);
  }
}

/** Does `work` on the first master on which it succeeds. */
export async function onRunningMaster<T>(
  operation: ClusterOperation,
  work: (remote: RemoteHost) => Promise<T>,
  ...except: string[]
): Promise<T> {
  const failures: string[] = [];
  for await (const [address, member] of listMasters(operation)) {
    if (except.includes(address) || isLeftAlone(operation.args, address)) continue;
    try {
      const remote = await operation.ssh.open(address, member);
      await remote.read(RUNS_CONTROL_PLANE);
      return await work(remote);
    } catch (error) {
      if (error instanceof HostKeyChanged) throw error;
      failures.push(`${address}: ${messageOf(error)}`);
    }
  }
  throw new NoRunningMaster(["No running master could be asked.", ...failures].join(" "));
}
