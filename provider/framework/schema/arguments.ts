import { z } from "zod";
import type { Kind, Metadata } from "../../clients/kubernetes/objects";
import { STACK_NAME } from "../urn";
import { field } from "./fields";
import { annotations, duration, labels, namespaceName, objectName } from "./formats";

export type Mode = "direct" | "controller";

const cluster = z.strictObject({
  kubeconfig: field(
    z.string().optional(),
    "A kubeconfig's path or content. Content is stored as a secret. Defaults to the `kubernetes:kubeconfig` stack config, then to `KUBECONFIG`.",
    { secret: true },
  ),
  context: field(
    z.string().optional(),
    "The kubeconfig context. Defaults to `kubernetes:context`, then to the current one.",
  ),
  namespace: field(
    namespaceName.optional(),
    "The namespace of objects that name none. Defaults to `kubernetes:namespace`, then to the context's.",
    { onChange: "replace" },
  ),
  renderYamlToDirectory: field(
    z.string().optional(),
    'Writes the object to a file in this folder and contacts no cluster. Setting it on a deployed resource needs `onDelete: "release"`.',
    { onChange: "update" },
  ),
  installCrds: field(
    z.boolean().optional(),
    "Installs this package's CRD for a kind that the cluster lacks, and adds a newer release's fields to one that it installed. It never removes a CRD, or changes another's.",
  ),
  deleteUnreachable: field(
    z.boolean().optional(),
    "Lets refresh and delete drop the resource from the state when nothing answers at its cluster's address.",
  ),
});

const timeouts = z.strictObject({
  create: duration.optional(),
  update: duration.optional(),
  delete: duration.optional(),
  read: duration.optional(),
});

const ADOPT_FORMS = `true, the present owner's URN, or its stack as "project/stack".`;

const owner = z.string().refine((text) => text.startsWith("urn:pulumi:") || STACK_NAME.test(text), {
  error: `which is neither a URN nor a stack. Use ${ADOPT_FORMS}`,
});

/** The `metadata` argument of a kind. `more` adds fields or takes the place of one. */
export function metadataField(kind: Kind, more: Record<string, z.ZodType> = {}): z.ZodType<Metadata> {
  const namespace = field(namespaceName.optional(), "Defaults to `cluster.namespace`.", { onChange: "replace" });
  const metadata: z.ZodType = z.strictObject({
    name: field(objectName, "The object's name. Defaults to the resource's own, with no suffix.", {
      onChange: "replace",
    }),
    ...(kind.namespaced && { namespace }),
    labels: field(labels.optional(), "Labels of the object. Those that others add are kept."),
    annotations: field(annotations.optional(), "Annotations of the object. Those that others add are kept."),
    ...more,
  });
  return field(metadata as z.ZodType<Metadata>, "The object's name, labels and annotations.");
}

/** An argument of the classes that drain Nodes. */
export const allowPodLoss = field(
  z.boolean().optional(),
  "Lets a drain evict pods that nothing makes again: those with no controller, and those whose Job would fail.",
  { onChange: "state" },
);

/** The arguments that every resource takes beside `metadata` and `spec`. */
export const commonFields = {
  cluster: field(cluster.optional(), "The cluster that holds the object.", { onChange: "state", typeName: "Cluster" }),
  mode: field(
    z.enum(["direct", "controller"]).optional(),
    "Who does the work: this package (`direct`) or an operator (`controller`). Left out, it is `direct` where the CRD is this package's. Changing it hands over.",
  ),
  adopt: field(
    z.union([z.boolean(), owner], { error: `but it must be ${ADOPT_FORMS}` }).optional(),
    "`true` takes over an object that exists and has no owner. An owner's URN takes it from that owner, and `project/stack` from any resource of that stack.",
    { onChange: "state" },
  ),
  onDelete: field(
    z.enum(["deleteIfIdle", "delete", "release"]).optional(),
    "What a delete does, also the one in a replacement. `deleteIfIdle`, the default, is refused while the thing is in use. `delete` goes on. `release` leaves it working and with no owner.",
    { onChange: "state" },
  ),
  wait: field(
    z.boolean().default(true),
    "`false` returns without waiting for readiness. The `customTimeouts` option bounds the wait.",
    { onChange: "state" },
  ),
  // No arguments of the SDK: the constructor passes in the resource options of these names.
  customTimeouts: field(timeouts.optional(), "", { onChange: "state" }),
  retainOnDelete: field(z.boolean().optional(), "", { onChange: "state" }),
};

export type CommonArgs = z.output<z.ZodObject<typeof commonFields>> & { metadata: Metadata; spec?: unknown };
