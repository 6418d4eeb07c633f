# What `pulumi preview`, `compute-fleet status`, `queues`, `convert --from-cluster` and a reporting `repair` need.
# It reads no Secret and writes nothing, so it is fit for pull requests.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: compute-fleet-previewer
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumes]
    verbs: [get, list]
  # What a change would evict, deny or delete, and what `queues` takes off the capacity.
  - apiGroups: [""]
    resources: [pods, replicationcontrollers, persistentvolumeclaims]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list]
  # Add the name of your image catalog if it is another.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubeadm-config, elemental-image-catalog]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [get]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [userprovisionedmachinepools, baremetalmachines, machineinventorypools]
    verbs: [get, list]
  - apiGroups: [elemental.cattle.io]
    resources: [machineinventories]
    verbs: [get, list]
  - apiGroups: [tpu.cnrm.cloud.google.com]
    resources: [tpunodes, tpuvirtualmachines]
    verbs: [get, list]
  - apiGroups: [resourcemanager.cnrm.cloud.google.com, compute.cnrm.cloud.google.com, iam.cnrm.cloud.google.com]
    resources: [projects, computenetworks, computesubnetworks, iamserviceaccounts]
    verbs: [get]
  - apiGroups: [scheduling.run.ai]
    resources: [queues, podgroups]
    verbs: [get, list]
  - apiGroups: [security.internal.openshift.io]
    resources: [rangeallocations]
    verbs: [get, list]
