import { validate } from "../../../provider/framework/validate";
import { definitions } from "../../../provider/resources/machine-pool";
import { wantedSoftware } from "../../../provider/resources/machine-pool/software";

export const [definition] = definitions;
export const ip = (n: number) => `192.0.2.${n}`;
export const host = (n: number, more = {}) => ({ ip: ip(n), credentialRef: { name: "ssh" }, ...more });

export function checked(pool: any, more: any = {}): any {
  const hosts = Array.isArray(pool) ? pool.map((entry) => (typeof entry === "number" ? host(entry) : entry)) : pool;
  const spec = { version: "1.34.3", cri: { type: "containerd", version: "1.7.27-4" }, pool: hosts, ...more.spec };
  return validate(definition, { metadata: { namespace: "default" }, ...more, spec }, "gpu");
}

export function argsOf(pool: any, more?: any): any {
  const { args, findings } = checked(pool, more);
  expect(findings).toEqual([]);
  return args;
}

export const machineId = (n: number) => String(n).padStart(32, "0");

/** The ledger of a pool whose hosts have all joined. */
export function ledgerOf(args: any): any {
  const member = (entry) => {
    const n = Number(entry.ip.split(".").at(-1));
    return [entry.ip, { node: `host-${n}`, machineId: machineId(n), software: wantedSoftware(args, entry) }];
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
