# What `pulumi up`, `refresh`, `destroy`, `compute-fleet allocate` and `repair --apply` need.
# Each rule says what it is for. Remove those of resources that you do not use.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: compute-fleet-deployer
rules:
  # All resources: the cluster's identity, the mode and installCrds.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, create]

  # MachinePool and BaremetalMachine. The Secrets are SSH logins, plans, user data and bootstrap tokens.
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [userprovisionedmachinepools, baremetalmachines, machineinventorypools]
    verbs: [get, list, create, update, patch, delete]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [userprovisionedmachinepools/status, baremetalmachines/status, machineinventorypools/status]
    verbs: [update, patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, update, patch, delete]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-info, kubeadm-config, elemental-image-catalog]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, update, delete]
  - apiGroups: ["", policy]
    resources: [pods, poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [elemental.cattle.io]
    resources: [machineinventories]
    verbs: [get, list, update]

  # TPUNode and TPUVirtualMachine, and the Config Connector objects that they may name.
  - apiGroups: [tpu.cnrm.cloud.google.com]
    resources: [tpunodes, tpuvirtualmachines]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [tpu.cnrm.cloud.google.com]
    resources: [tpunodes/status, tpuvirtualmachines/status]
    verbs: [patch]
  - apiGroups: [resourcemanager.cnrm.cloud.google.com, compute.cnrm.cloud.google.com, iam.cnrm.cloud.google.com]
    resources: [projects, computenetworks, computesubnetworks, iamserviceaccounts]
    verbs: [get]

  # Queue.
  - apiGroups: [scheduling.run.ai]
    resources: [queues]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [scheduling.run.ai]
    resources: [queues/status]
    verbs: [update, patch]
  - apiGroups: [scheduling.run.ai]
    resources: [podgroups]
    verbs: [list]

  # NamespaceSecurity.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumes, persistentvolumeclaims]
    verbs: [list]
  - apiGroups: [security.internal.openshift.io]
    resources: [rangeallocations]
    verbs: [get, create, update]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [get, create, update, patch]
  # Only for a dry run that proves the policy is in force. Without it, `up` warns that it could not tell.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
