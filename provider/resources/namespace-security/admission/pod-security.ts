// Kubernetes' Pod Security Standards, for judging workloads in a preview, which may not try a pod.
interface SeLinuxOptions {
  user?: string;
  role?: string;
  type?: string;
  level?: string;
}

/** The fields of a pod's context and of a container's. */
export interface SecurityContext {
  runAsUser?: number;
  runAsGroup?: number;
  runAsNonRoot?: boolean;
  fsGroup?: number;
  supplementalGroups?: number[];
  seLinuxOptions?: SeLinuxOptions;
  seccompProfile?: { type?: string };
  appArmorProfile?: { type?: string };
  windowsOptions?: { hostProcess?: boolean };
  sysctls?: { name: string }[];
  privileged?: boolean;
  allowPrivilegeEscalation?: boolean;
  procMount?: string;
  capabilities?: { add?: string[]; drop?: string[] };
}

type Handler = { httpGet?: { host?: string }; tcpSocket?: { host?: string } };

export interface Container {
  resources?: Partial<Record<"limits" | "requests", Record<string, string>>>;
  securityContext?: SecurityContext;
  ports?: { hostPort?: number }[];
  livenessProbe?: Handler;
  readinessProbe?: Handler;
  startupProbe?: Handler;
  lifecycle?: { postStart?: Handler; preStop?: Handler };
}

/** A pod, or the template of one. */
export interface PodTemplate {
  metadata?: { labels?: Record<string, string>; annotations?: Record<string, string> };
  spec: {
    serviceAccountName?: string;
    schedulerName?: string;
    nodeName?: string;
    os?: { name: string };
    resourceClaims?: object[];
    hostNetwork?: boolean;
    hostPID?: boolean;
    hostIPC?: boolean;
    securityContext?: SecurityContext;
    containers: Container[];
    initContainers?: Container[];
    volumes?: object[];
  };
}

/** From the weakest to the strictest. */
export const POD_SECURITY_LEVELS = ["privileged", "baseline", "restricted"];
export const BASELINE_CAPABILITIES =
  "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT".split(
    " ",
  );
export const BASELINE_SYSCTLS = [
  "kernel.shm_rmid_forced",
  ...["ip_local_port_range", "ip_local_reserved_ports", "ip_unprivileged_port_start", "ping_group_range"]
    .concat(["tcp_syncookies", "tcp_fin_timeout", "tcp_rmem", "tcp_wmem"])
    .concat(["tcp_keepalive_time", "tcp_keepalive_intvl", "tcp_keepalive_probes"])
    .map((name) => `net.ipv4.${name}`),
];
export const APP_ARMOR_PREFIX = "container.apparmor.security.beta.kubernetes.io/";
const BASELINE_SELINUX_TYPES = ["", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"];
const RESTRICTED_VOLUMES =
  "configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret".split(" ");

export const containersOf = ({ spec }: PodTemplate): Container[] => [
  ...spec.containers,
  ...(spec.initContainers ?? []),
];
const containerContextsOf = (pod: PodTemplate): SecurityContext[] =>
  containersOf(pod).map((container) => container.securityContext ?? {});

/** The pod's security context, and each container's own. */
export function contextsOf(pod: PodTemplate): SecurityContext[] {
  return [pod.spec.securityContext ?? {}, ...containerContextsOf(pod)];
}

/** The context that each container runs with. */
export function effectiveContextsOf(pod: PodTemplate): SecurityContext[] {
  return containerContextsOf(pod).map((context) => ({ ...pod.spec.securityContext, ...context }));
}

/** The names of the checks that hold a truthy value. */
export function listViolated(checks: Record<string, unknown>): string[] {
  return Object.keys(checks).filter((name) => checks[name]);
}

/** The fields by which a pod falls short of `baseline`. */
export function findBaselineViolations(pod: PodTemplate): string[] {
  const { spec, metadata } = pod;
  const contexts = contextsOf(pod);
  const handlers = containersOf(pod).flatMap(({ livenessProbe, readinessProbe, startupProbe, lifecycle }) => [
    ...[livenessProbe, readinessProbe, startupProbe],
    ...[lifecycle?.postStart, lifecycle?.preStop],
  ]);
  const liftsAppArmor = ([key, value]: [string, string]): boolean =>
    key.startsWith(APP_ARMOR_PREFIX) && !/^(|runtime\/default|localhost\/.*)$/.test(value);
  return listViolated({
    hostNetwork: spec.hostNetwork,
    hostPID: spec.hostPID,
    hostIPC: spec.hostIPC,
    hostPath: spec.volumes?.some((volume) => "hostPath" in volume),
    hostPort: containersOf(pod).some(({ ports }) => ports?.some(({ hostPort }) => hostPort)),
    hostProcess: contexts.some(({ windowsOptions }) => windowsOptions?.hostProcess),
    "a probe's host": handlers.some((handler) => handler?.httpGet?.host || handler?.tcpSocket?.host),
    privileged: contexts.some(({ privileged }) => privileged),
    capabilities: contexts.some(({ capabilities }) =>
      capabilities?.add?.some((name) => !BASELINE_CAPABILITIES.includes(name)),
    ),
    procMount: contexts.some(({ procMount = "Default" }) => procMount !== "Default"),
    sysctls: spec.securityContext?.sysctls?.some(({ name }) => !BASELINE_SYSCTLS.includes(name)),
    seccompProfile: contexts.some(({ seccompProfile }) => seccompProfile?.type === "Unconfined"),
    appArmorProfile:
      contexts.some(({ appArmorProfile }) => appArmorProfile?.type === "Unconfined") ||
      Object.entries(metadata?.annotations ?? {}).some(liftsAppArmor),
    seLinuxOptions: contexts.some(
      ({ seLinuxOptions: { user, role, type = "" } = {} }) => user || role || !BASELINE_SELINUX_TYPES.includes(type),
    ),
  });
}

/** The fields by which a pod falls short of a level. */
export function findLevelViolations(pod: PodTemplate, level: string | undefined): string[] {
  if (level === "baseline") return findBaselineViolations(pod);
  if (level !== "restricted") return [];
  const [all, own, effective] = [contextsOf(pod), containerContextsOf(pod), effectiveContextsOf(pod)];
  const restricted = listViolated({
    runAsUser: all.some(({ runAsUser }) => runAsUser === 0),
    runAsNonRoot: all.some(({ runAsNonRoot }) => runAsNonRoot === false) || effective.some((one) => !one.runAsNonRoot),
    allowPrivilegeEscalation: own.some(({ allowPrivilegeEscalation }) => allowPrivilegeEscalation !== false),
    capabilities: own.some(
      ({ capabilities: { add = [], drop = [] } = {} }) =>
        !drop.includes("ALL") || add.some((name) => name !== "NET_BIND_SERVICE"),
    ),
    seccompProfile: effective.some(({ seccompProfile }) => !seccompProfile),
    volumes: pod.spec.volumes?.some((volume) =>
      Object.keys(volume).some((key) => key !== "name" && !RESTRICTED_VOLUMES.includes(key)),
    ),
  });
  return [...findBaselineViolations(pod), ...restricted];
}
