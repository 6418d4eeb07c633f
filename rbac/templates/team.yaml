# What the stack of one Team needs, once an administrator has deployed that team. It writes only the team's own queue and
# namespace. It cannot change the namespace's IDs, enforcement or queues, or delete it: those need the UID ledger.
#
#   sed -e s/TEAM/vision/g -e s/PARENT/research/g team.yaml | kubectl apply -f -
apiVersion: v1
kind: ServiceAccount
metadata:
  name: TEAM-deployer
  namespace: ci
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: compute-fleet-team-deployer-TEAM
rules:
  # Add the names of the team's other queues to these two.
  - apiGroups: [scheduling.run.ai]
    resources: [queues]
    resourceNames: ["TEAM"]
    verbs: [create, patch, delete]
  # Only where KAI does not run. The status of each queue above sums up those below, so add every ancestor.
  - apiGroups: [scheduling.run.ai]
    resources: [queues/status]
    resourceNames: ["TEAM", "PARENT"]
    verbs: [update, patch]
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: ["TEAM"]
    verbs: [patch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    resourceNames: [compute-fleet-queue-reader-TEAM]
    verbs: [get, create, update, patch, delete]
  # What the checks read. None of it holds a Secret or another team's pods.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list]
  - apiGroups: [scheduling.run.ai]
    resources: [queues, podgroups]
    verbs: [get, list]
  - apiGroups: [security.internal.openshift.io]
    resources: [rangeallocations]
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
    resources: [clusterroles]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: compute-fleet-team-deployer-TEAM
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: compute-fleet-team-deployer-TEAM }
subjects: [{ kind: ServiceAccount, name: TEAM-deployer, namespace: ci }]
---
# In its own namespace it is an administrator, since RBAC lets it grant to members only what it holds.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: compute-fleet-team-admin
  namespace: "TEAM"
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin }
subjects: [{ kind: ServiceAccount, name: TEAM-deployer, namespace: ci }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: compute-fleet-team-deployer
  namespace: "TEAM"
rules:
  - apiGroups: [""]
    resources: [pods/ephemeralcontainers]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: compute-fleet-team-deployer
  namespace: "TEAM"
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: compute-fleet-team-deployer }
subjects: [{ kind: ServiceAccount, name: TEAM-deployer, namespace: ci }]
