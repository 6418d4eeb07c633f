# What `pulumi preview`, `compute-fleet review`, `status`, `queues`, `convert --from-cluster` and a reporting `repair` need.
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
  # The budgets that would block a drain, for `review`.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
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
    resources:
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
    verbs: [get]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings, clusterroles, clusterrolebindings]
    verbs: [get, list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list]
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
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list]
  - apiGroups: [scheduling.run.ai]
    resources: [queues, podgroups]
    verbs: [get, list]
  - apiGroups: [security.internal.openshift.io]
    resources: [rangeallocations]
    verbs: [get, list]
