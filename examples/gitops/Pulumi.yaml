name: gitops
description: Checked manifests in a folder, for Argo CD or Flux to apply
runtime: nodejs
