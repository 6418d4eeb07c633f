import { validate } from "../../../provider/framework/validate";
import { types } from "../../../provider/resources/machine-pool";
import { wantedSoftware } from "../../../provider/resources/machine-pool/software";

export const [type] = types;
export const ip = (n: number) => `192.0.2.${n}`;
export const host = (n: number, more = {}) => ({ ip: ip(n), credentialRef: { name: "ssh" }, ...more });

export function checked(pool: any, more: any = {}): any {
  const hosts = Array.isArray(pool) ? pool.map((entry) => (typeof entry === "number" ? host(entry) : entry)) : pool;
  const spec = { version: "1.34.3", cri: { type: "containerd", version: "1.7.27-4" }, pool: hosts, ...more.spec };
  return validate(type, { metadata: { namespace: "default" }, ...more, spec }, "gpu");
}

export function argsOf(pool: any, more?: any): any {
  const { args, diagnostics } = checked(pool, more);
  expect(diagnostics).toEqual([]);
  return args;
}

export const machineId = (n: number) => String(n).padStart(32, "0");

/** The membership of a pool whose hosts have all joined. */
export function membershipOf(args: any): any {
  const certificates = args.spec.role === "master" && { certificateExpiry: "2999-01-01T00:00:00Z" };
  const member = (entry) => {
    const n = Number(entry.ip.split(".").at(-1));
    return [
      entry.ip,
      { node: `host-${n}`, machineId: machineId(n), software: wantedSoftware(args, entry), ...certificates },
    ];
  };
  return { claim: "urn:ours", hosts: Object.fromEntries((args.spec.pool ?? []).map(member)) };
}

export function nodeOf(n: number, { labels = {}, taints = undefined as any, version = "v1.34.3" } = {}): any {
  return {
    metadata: { name: `host-${n}`, labels },
    spec: { taints },
    status: {
      nodeInfo: { machineID: machineId(n), kubeletVersion: version },
      conditions: [{ type: "Ready", status: "True" }],
    },
  };
}

export const byName = (...nodes: any[]) => new Map(nodes.map((node) => [node.metadata.name, node]));

export const master = (more: any = {}) => ({ ...more, spec: { role: "master", clusterName: "ml", ...more.spec } });
export const newCluster = (controlPlane = {}, more = {}) =>
  master({ controlPlane: { endpoint: "api.test", ...controlPlane }, ...more });

/** The state of a pool in direct mode whose hosts have all joined. */
export const deployed = (args: any, privateState = {}): any => ({
  args,
  mode: "direct",
  privateState: { ledger: membershipOf(args), ...privateState },
});

/** The state of a pool that has created its cluster. */
export const initialized = (args: any, days = 300) =>
  deployed(args, { kubeconfigExpiry: new Date(Date.now() + days * 864e5).toISOString() });
