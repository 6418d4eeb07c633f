import { existsSync } from "node:fs";

/** How to find a cluster. Left empty, it is the ambient one: `KUBECONFIG`, `~/.kube/config` or the pod's account. */
export interface Connection {
  /** A path, or the file's content. */
  kubeconfig?: string;
  context?: string;
}

/** Whatever is not clearly a path is taken for content, and so for a secret. */
export function isKubeconfigPath(kubeconfig: string): boolean {
  if (/[\n{]/.test(kubeconfig)) return false;
  const looksEncoded = /^[A-Za-z0-9+/=]{120,}$/.test(kubeconfig);
  return !looksEncoded || existsSync(kubeconfig);
}
