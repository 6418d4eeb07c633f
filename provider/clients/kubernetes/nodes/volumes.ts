import type { LiveObject } from "../objects";
import { type LabelSelector, selects } from "./drain";
import type { Node } from "./node";

type Requirements = LabelSelector["matchExpressions"];

interface Term {
  matchExpressions?: Requirements;
  matchFields?: Requirements;
}

export type Volume = LiveObject<
  {
    claimRef?: { namespace?: string; uid?: string };
    local?: { path: string };
    hostPath?: { path: string };
    nodeAffinity?: { required?: { nodeSelectorTerms?: Term[] } };
  },
  { phase?: string }
>;

const HOSTNAME = "kubernetes.io/hostname";

/**
 * Those of the Nodes `leaving` that hold a Bound volume's data, unless a Node that stays can mount it too. A CSI driver
 * for local disks pins a volume by the Node's name, under a key of its own; a network disk is pinned to a zone at most.
 */
export function findTiedNodes({ spec, status }: Volume, leaving: string[], nodes: Node[]): string[] {
  if (status?.phase !== "Bound") return [];
  const terms = spec?.nodeAffinity?.required?.nodeSelectorTerms ?? [];
  const mounts = (name: string, labels: Record<string, string> = { [HOSTNAME]: name }): boolean =>
    terms.some(
      ({ matchExpressions, matchFields }) =>
        selects({ matchExpressions }, labels) && selects({ matchExpressions: matchFields }, { "metadata.name": name }),
    );
  const values = terms
    .flatMap(({ matchExpressions = [], matchFields = [] }) => [...matchExpressions, ...matchFields])
    .flatMap((requirement) => requirement.values ?? []);
  const holds = (name: string): boolean => {
    const labels = nodes.find((node) => node.metadata.name === name)?.metadata.labels;
    const isNamed = values.includes(name) || values.includes(labels?.[HOSTNAME] ?? name);
    return (isNamed || Boolean(spec?.local ?? spec?.hostPath)) && mounts(name, labels);
  };
  const isMountableElsewhere = nodes.some(
    ({ metadata: { name, labels } }) => !leaving.includes(name) && mounts(name, labels),
  );
  return isMountableElsewhere ? [] : leaving.filter(holds);
}
