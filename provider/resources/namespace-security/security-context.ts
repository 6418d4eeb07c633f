// The security contexts that a namespace's values admit. Together they also meet Pod Security's `restricted` level.
import type { Allocation } from "./ids/allocation";
import { parseBlock, parseBlocks } from "./ids/uids";

export interface PodSecurityContext {
  runAsNonRoot: boolean;
  runAsUser: number;
  runAsGroup: number;
  fsGroup: number;
  seLinuxOptions: { level: string };
  seccompProfile: { type: string };
}

export interface ContainerSecurityContext {
  allowPrivilegeEscalation: boolean;
  capabilities: { drop: string[] };
}

export function podSecurityContext({
  uidRange,
  supplementalGroups,
  mcs,
}: Partial<Allocation>): PodSecurityContext | undefined {
  const user = parseBlock(uidRange ?? "")?.start;
  const group = parseBlocks(supplementalGroups ?? uidRange ?? "")?.[0]?.start;
  if (user === undefined || group === undefined || !mcs) return undefined;
  return {
    runAsNonRoot: user !== 0,
    runAsUser: user,
    runAsGroup: group,
    fsGroup: group,
    seLinuxOptions: { level: mcs },
    seccompProfile: { type: "RuntimeDefault" },
  };
}

export function containerSecurityContext(): ContainerSecurityContext {
  return { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } };
}
