import { findViolations } from "../../../provider/resources/namespace-security/admission/pod-rules";
import { restrictionsOf } from "../../../provider/resources/namespace-security/admission/restrictions";
import type { Declared } from "../../support/driver";
import { eventually, type World } from "../../support/world";

export const UIDS = "openshift.io/sa.scc.uid-range";
export const GROUPS = "openshift.io/sa.scc.supplemental-groups";
export const MCS = "openshift.io/sa.scc.mcs";
export const DEFAULT_RANGE = "1000000000-1999999999/10000";

export const block = (index: number) => `${1_000_000_000 + index * 10_000}/10000`;

export const tenant = (name: string, spec: object = {}, more: object = {}): Declared => ({
  className: "NamespaceSecurity",
  name,
  args: { cluster: { installCrds: true }, spec, ...more },
});

/** With this in its spec, a tenant draws no warning from a cluster that cannot fill in defaults. */
export const AS_WRITTEN = { injectDefaults: false };

export const namespace = (name: string, annotations: object = {}, labels: object = {}) => ({
  apiVersion: "v1",
  kind: "Namespace",
  metadata: { name, annotations, labels },
});

export const ledger = (range: string, data: string) => ({
  apiVersion: "security.internal.openshift.io/v1",
  kind: "RangeAllocation",
  metadata: { name: "scc-uid" },
  range,
  data,
});

export const inside = (namespace: string, kind: string, name: string, body: object = {}) => ({
  apiVersion: kind === "Deployment" ? "apps/v1" : "v1",
  kind,
  metadata: { name, namespace },
  ...body,
});

/** With no `spec`, its pod has no security context. */
export const deployment = (namespace: string, spec: object = { containers: [{ name: "main", image: "none" }] }) =>
  inside(namespace, "Deployment", "web", {
    spec: { selector: { matchLabels: { app: "web" } }, template: { metadata: { labels: { app: "web" } }, spec } },
  });

/** A pod that Pod Security's `restricted` level admits, with the IDs of the block that starts at `id`. */
export function pod(inNamespace: string, id: number, level: string): any {
  const securityContext = { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } };
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "probe", namespace: inNamespace },
    spec: {
      securityContext: {
        runAsNonRoot: true,
        runAsUser: id,
        fsGroup: id,
        seLinuxOptions: { level },
        seccompProfile: { type: "RuntimeDefault" },
      },
      containers: [{ name: "main", image: "none", securityContext }],
    },
  };
}

/** What kubectl sees of the tenants of a cluster. */
export function witness(world: World) {
  const run = (args: string[], input?: object) => world.sandbox.run("kubectl", args, { input: JSON.stringify(input) });
  /** A dry run, once the namespace's service account is there. */
  const admit = (object: object, flags: string[] = []) =>
    eventually(async () => {
      const result = await run(["create", "--dry-run=server", ...flags, "-f", "-"], object);
      if (/serviceaccount .* not found/.test(result.stderr)) throw new Error(result.stderr);
      return result;
    });
  return {
    run,

    async values(name: string) {
      const { annotations = {} } = (await world.get("namespace", name)).metadata;
      return { uidRange: annotations[UIDS], supplementalGroups: annotations[GROUPS], mcs: annotations[MCS] };
    },

    /** The indexes of the bits that are set, decoded without the package's help. */
    async taken() {
      const hex = Buffer.from((await world.get("rangeallocation", "scc-uid"))?.data ?? "", "base64").toString("hex");
      const bits = [...BigInt(`0x0${hex}`).toString(2)].reverse();
      return bits.flatMap((bit, index) => (bit === "1" ? [index] : []));
    },

    labels: async (name: string) => (await world.get("namespace", name)).metadata.labels,

    async claims() {
      return JSON.parse((await world.get("rangeallocation", "scc-uid")).metadata.annotations["compute-fleet/claims"]);
    },

    admit,

    /** The API server's verdict on a pod, which the preview must be able to foretell. */
    async admitAsForetold(object: any, { hasKai = false, flags = [] as string[] } = {}) {
      const result = await admit(object, flags);
      const restrictions = restrictionsOf(await world.get("namespace", object.metadata.namespace));
      const isDenied = findViolations(object, { ...restrictions, hasKai }).length > 0;
      expect([result.stderr, isDenied]).toEqual([result.stderr, result.code !== 0]);
      return result;
    },

    async installCrd() {
      await world.kubectl(["apply", "--server-side", "-f", "-"], (await world.cli(["crds", "RangeAllocation"])).stdout);
      await eventually(() => world.kubectl(["wait", "--for", "condition=Established", "crd", "--all"]));
    },

    /** Takes every block back, which is much quicker than deleting the namespaces. */
    async reset() {
      const holders = (await world.list("namespaces")).filter(({ metadata }) =>
        [UIDS, GROUPS, MCS].some((key) => metadata.annotations?.[key] !== undefined),
      );
      const names = holders.map(({ metadata }) => metadata.name);
      const removals = [`${UIDS}-`, `${GROUPS}-`, `${MCS}-`, "--field-manager=pulumi-compute-fleet"];
      if (names.length > 0) await world.kubectl(["annotate", "namespace", ...names, ...removals]);
      await world.kubectl(["delete", "rangeallocations", "--all"]);
    },
  };
}
