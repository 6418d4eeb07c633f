# What `pulumi up`, `refresh` and `destroy` need: one role for each group of classes. Bind those that your stack uses.
# Each begins with the rules for the cluster's identity, the mode and installCrds.

# Queue and QueueTree. It reads no Secret and creates no pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: compute-fleet-queue-deployer
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, create]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [queues.scheduling.run.ai]
    verbs: [update]
  - apiGroups: [scheduling.run.ai]
    resources: [queues]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [scheduling.run.ai]
    resources: [queues/status]
    verbs: [update, patch]
  # Whether a queue is in use, and whether its pods' owners are being deleted.
  - apiGroups: [scheduling.run.ai]
    resources: [podgroups]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list]
---
# TPUNode and TPUVirtualMachine. It reads no Secret and creates no pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: compute-fleet-tpu-deployer
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, create]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [tpunodes.tpu.cnrm.cloud.google.com, tpuvirtualmachines.tpu.cnrm.cloud.google.com]
    verbs: [update]
  - apiGroups: [tpu.cnrm.cloud.google.com]
    resources: [tpunodes, tpuvirtualmachines]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [tpu.cnrm.cloud.google.com]
    resources: [tpunodes/status, tpuvirtualmachines/status]
    verbs: [patch]
  # The Config Connector objects that a TPU may name.
  - apiGroups: [resourcemanager.cnrm.cloud.google.com, compute.cnrm.cloud.google.com, iam.cnrm.cloud.google.com]
    resources: [projects, computenetworks, computesubnetworks, iamserviceaccounts]
    verbs: [get]
---
# NamespaceSecurity, `compute-fleet allocate` and `repair --apply`. It is close to an administrator.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: compute-fleet-tenant-deployer
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, create]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [rangeallocations.security.internal.openshift.io]
    verbs: [update]
  - apiGroups: [security.internal.openshift.io]
    resources: [rangeallocations]
    verbs: [get, create, update, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
    verbs: [get, create, update, patch]
  # Which of a namespace's work is in other queues than its own.
  - apiGroups: [scheduling.run.ai]
    resources: [podgroups]
    verbs: [list]
  # Members and isolation.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, create, update, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings, clusterroles, clusterrolebindings]
    verbs: [get, list, create, update, patch, delete]
  # RBAC lets it grant only what it holds or may bind.
  - apiGroups: [scheduling.run.ai]
    resources: [queues]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/ephemeralcontainers]
    verbs: [patch]
  # Add any role of your own that members get.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [view, edit, admin]
    verbs: [bind]
  # Only for dry runs, which show what the policies admit.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  # Whether a namespace is in use. Only the names of Secrets are asked for, but RBAC has no verb for that.
  - apiGroups: [""]
    resources: [pods, replicationcontrollers, persistentvolumeclaims, configmaps, secrets]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list]
  - apiGroups: [tpu.cnrm.cloud.google.com]
    resources: [tpunodes, tpuvirtualmachines]
    verbs: [list]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [userprovisionedmachinepools, baremetalmachines, machineinventorypools]
    verbs: [list]
  - apiGroups: [elemental.cattle.io]
    resources: [machineinventories]
    verbs: [list]
---
# MachinePool, BaremetalMachine and MachineInventoryPool. It is close to an administrator.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: compute-fleet-machine-deployer
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, create]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      [
        userprovisionedmachinepools.infrastructure.cluster.x-k8s.io,
        baremetalmachines.infrastructure.cluster.x-k8s.io,
        machineinventorypools.infrastructure.cluster.x-k8s.io,
      ]
    verbs: [update]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [userprovisionedmachinepools, baremetalmachines, machineinventorypools]
    verbs: [get, list, create, update, patch, delete]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [userprovisionedmachinepools/status, baremetalmachines/status, machineinventorypools/status]
    verbs: [update, patch]
  - apiGroups: [elemental.cattle.io]
    resources: [machineinventories]
    verbs: [get, list, update]
  # SSH logins, kubeconfigs, plans, user data and bootstrap tokens.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, update, patch, delete]
  # Add the name of your image catalog if it is another.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-info, kubeadm-config, kubelet-config, elemental-image-catalog]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, update, delete]
  # A Node's name is held by a Lease in kube-system while its host joins. Another keeps the taints of a deleted Node.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, create, delete]
  # Drains, and what a drain would lose.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods, persistentvolumes, persistentvolumeclaims]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
