// Generated from the schema by `npm run generate`. Do not edit.
import type * as pulumi from "@pulumi/pulumi";

/** How to reach a cluster, or where to render its objects. */
export interface ClusterArgs {
  /**
   * A kubeconfig's path or content. Content is stored as a secret. Defaults to the `kubernetes:kubeconfig`
   * stack config, then to `KUBECONFIG`.
   */
  kubeconfig?: pulumi.Input<string | undefined>;
  /** The kubeconfig context. Defaults to `kubernetes:context`, then to the current one. */
  context?: pulumi.Input<string | undefined>;
  /**
   * The namespace of objects that name none. Defaults to `kubernetes:namespace`, then to the context's.
   * Changing it replaces the resource.
   */
  namespace?: pulumi.Input<string | undefined>;
  /**
   * Writes the object to a file in this folder and contacts no cluster. Setting it on a deployed resource
   * needs `onDelete: "release"`.
   */
  renderYamlToDirectory?: pulumi.Input<string | undefined>;
  /**
   * Installs this package's CRD for a kind that the cluster lacks, and adds a newer release's fields to one
   * that it installed. It never removes a CRD, or changes another's.
   */
  installCrds?: pulumi.Input<boolean | undefined>;
  /** Lets refresh and delete drop the resource from the state when nothing answers at its cluster's address. */
  deleteUnreachable?: pulumi.Input<boolean | undefined>;
}
