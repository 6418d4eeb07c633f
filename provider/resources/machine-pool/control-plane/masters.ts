import { FleetError, messageOf } from "../../../common/errors";
import type { Live } from "../../../framework/definition";
import { HostKeyChanged } from "../../../clients/ssh/dial";
import { isLeftAlone } from "../hosts";
import type { Job } from "../job";
import { ledgerOn } from "../ledger";
import type { RemoteHost, Step } from "../remote-host";
import { MACHINE_POOL, type Member, type PoolShape } from "../schema";

export class NoMaster extends FleetError {}

const RUNS_CONTROL_PLANE = `[ -s /etc/kubernetes/admin.conf ] && [ -d /etc/kubernetes/pki/etcd ] || { echo "It has not joined." >&2; exit 1; }`;

const CLIENT = "/etc/kubernetes/pki/apiserver-kubelet-client";

const SETTLE: Step = {
  name: "settle",
  minutes: 10,
  script: `
port=$(sed -n 's/.*--secure-port=//p' /etc/kubernetes/manifests/kube-apiserver.yaml)
ready() { curl -fsSk -m 5 -o /dev/null --noproxy '*' --cert ${CLIENT}.crt --key ${CLIENT}.key "https://localhost:$port/readyz"; }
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
async function* candidates({ ledger, context, args }: Job): AsyncIterable<[string, Member]> {
  yield* Object.entries(ledger.hosts);
  for (const pool of await context.kube.list<Live<PoolShape>>(MACHINE_POOL, { namespace: args.metadata.namespace })) {
    const theirs = ledgerOn(pool);
    const isSibling = pool.metadata.name !== args.metadata.name && pool.spec?.role === "master";
    if (isSibling && theirs && theirs.cluster?.id === ledger.cluster?.id) yield* Object.entries(theirs.hosts);
  }
}

/** Does `work` on the first master on which it succeeds. */
export async function onLivingMaster<T>(
  job: Job,
  work: (remote: RemoteHost) => Promise<T>,
  ...except: string[]
): Promise<T> {
  const failures: string[] = [];
  for await (const [address, member] of candidates(job)) {
    if (except.includes(address) || isLeftAlone(job.args, address)) continue;
    try {
      const remote = await job.access.open(address, member);
      await remote.read(RUNS_CONTROL_PLANE);
      return await work(remote);
    } catch (error) {
      if (error instanceof HostKeyChanged) throw error;
      failures.push(`${address}: ${messageOf(error)}`);
    }
  }
  throw new NoMaster(["No running master could be asked.", ...failures].join(" "));
}
