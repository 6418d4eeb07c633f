// The world as a client sees it that shares no code with the package: kubectl's proxy, the simulations and the hosts.
import { request } from "node:http";
import { join } from "node:path";
import type { World } from "../world";

const CLUSTER_API = "/apis/infrastructure.cluster.x-k8s.io/v1beta1";
const TPU_API = "/apis/tpu.cnrm.cloud.google.com";
const PREFIXES = {
  Namespace: "/api/v1",
  Node: "/api/v1",
  Pod: "/api/v1",
  ConfigMap: "/api/v1",
  PersistentVolumeClaim: "/api/v1",
  Queue: "/apis/scheduling.run.ai/v2",
  TPUNode: `${TPU_API}/v1alpha1`,
  TPUVirtualMachine: `${TPU_API}/v1alpha1`,
  BaremetalMachine: CLUSTER_API,
  MachineInventoryPool: CLUSTER_API,
  UserProvisionedMachinePool: CLUSTER_API,
};

export interface Snapshot {
  /** Each with its `kind`. */
  objects: any[];
  /** The nodes, and the queued resources that a preemption has left without one. */
  tpus: any[];
  /** How many plans each bare-metal host has run, and whether it has a Node. */
  machines: Record<string, { runs: number; isServing: boolean }>;
  /** By address. `joined` and `kubelet` differ after each join and each start, and are empty without one. */
  hosts: Record<string, { name: string; joined: string; kubelet: string }>;
  /** The UIDs of the pods that the API server would admit again. */
  admitted: Set<string>;
}

export const nameOf = ({ metadata: { namespace, name } }: any): string => (namespace ? `${namespace}/${name}` : name);
export const ofKind = ({ objects }: Snapshot, kind: string) => objects.filter((object) => object.kind === kind);

export class Observer {
  constructor(
    readonly world: World,
    private readonly inventories: string[],
  ) {}

  /** Resolves to the reply, whatever its status. A PATCH is a merge patch. */
  send(method: string, { kind, metadata: { namespace, name } }: any, body?: object, query = ""): Promise<any> {
    const scope = namespace ? `/namespaces/${namespace}` : "";
    const own = method === "POST" || !name ? "" : `/${name}`;
    const options = {
      socketPath: join(this.world.sandbox.directory, "reader"),
      method,
      path: `${PREFIXES[kind]}${scope}/${kind.toLowerCase()}s${own}${query}`,
      headers: { "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json" },
      signal: AbortSignal.timeout(60_000),
    };
    return new Promise((resolve, reject) => {
      const outgoing = request(options, (response) => {
        let text = "";
        response.setEncoding("utf8").on("data", (chunk) => (text += chunk));
        response.on("error", reject).on("end", () => resolve(text.startsWith("{") ? JSON.parse(text) : { text }));
      });
      outgoing.on("error", reject).end(body && JSON.stringify(body));
    });
  }

  /** Whether the API server took it. */
  async create(object: any, query = "") {
    const apiVersion = PREFIXES[object.kind].replace(/^\/apis?\//, "");
    return (await this.send("POST", object, { apiVersion, ...object }, query)).kind === object.kind;
  }

  patch = (object: any, patch: object) => this.send("PATCH", object, patch);
  delete = (object: any) => this.send("DELETE", object, undefined, "?gracePeriodSeconds=0");

  async list(kind: string): Promise<any[]> {
    const reply = await this.send("GET", { kind, metadata: {} });
    if (!reply.items) throw new Error(`Cannot list ${kind}: ${JSON.stringify(reply)}`);
    return reply.items.map((item: any) => ({ ...item, kind }));
  }

  async snapshot(): Promise<Snapshot> {
    const { tpu, hosts } = this.world.sandbox;
    const all = (await Promise.all(Object.keys(PREFIXES).map((kind) => this.list(kind)))).flat();
    const objects = all.filter(
      ({ metadata }) =>
        !metadata.deletionTimestamp &&
        !(metadata.namespace ?? "").startsWith("kube-") &&
        metadata.name !== "kube-root-ca.crt",
    );
    const suspended = (await tpu.queuedResources()).filter(({ state }) => state.state === "SUSPENDED");
    const tpus = [...(await tpu.nodes()), ...suspended.map((request) => ({ ...request, state: "PREEMPTED" }))];
    const snapshot: Snapshot = { objects, tpus, machines: {}, hosts: {}, admitted: new Set() };

    for (const name of this.inventories) {
      const isServing = ofKind(snapshot, "Node").some(({ spec }) => spec.providerID === `baremetal:///${name}`);
      snapshot.machines[name] = { runs: (await this.world.sandbox.elemental.inspect(name)).runs.length, isServing };
    }
    for (const host of hosts) {
      const script = 'echo "$(stat -c %y /etc/kubernetes/pki/ca.crt)|$(systemctl show -P InvocationID kubelet)"';
      const [joined = "", kubelet = ""] = (await host.exec(["sh", "-c", script])).stdout.trim().split("|");
      snapshot.hosts[host.ip] = { name: host.name, joined, kubelet };
    }
    for (const { metadata, spec } of ofKind(snapshot, "Pod").filter(({ spec }) => !spec.nodeName)) {
      const copy = {
        kind: "Pod",
        metadata: { name: "again", namespace: metadata.namespace, labels: metadata.labels },
        spec,
      };
      if (await this.create(copy, "?dryRun=All")) snapshot.admitted.add(metadata.uid);
    }
    return snapshot;
  }
}
