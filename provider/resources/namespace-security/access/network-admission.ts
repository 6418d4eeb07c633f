// The role `edit` may write NetworkPolicies, and they add up. So without this policy a member, or a chart's default
// policy that allows all, would open an isolated namespace.
import { TENANT_LABEL } from "./label";
import { ISOLATION_NAME, NETWORK_POLICY } from "./objects";

export const ISOLATION_POLICY = "compute-fleet-tenant-networks";

// Deployers may patch the namespace, and the controller that empties it may delete it. No member may do either.
const managesNamespace =
  "['patch', 'delete'].exists(verb, authorizer.group('').resource('namespaces').name(request.namespace).check(verb).allowed())";

const staysInNamespace =
  "object.spec.?ingress.orValue([]).all(rule, has(rule.from) && size(rule.from) > 0 && rule.from.all(peer, !has(peer.namespaceSelector) && !has(peer.ipBlock)))";

export const isolationPolicy = {
  failurePolicy: "Fail",
  matchConstraints: {
    namespaceSelector: { matchLabels: { [TENANT_LABEL]: "isolated" } },
    resourceRules: [
      {
        apiGroups: ["networking.k8s.io"],
        apiVersions: ["v1"],
        operations: ["CREATE", "UPDATE", "DELETE"],
        resources: [NETWORK_POLICY.plural],
      },
    ],
  },
  validations: [
    {
      expression: `(object == null ? oldObject : object).metadata.name != '${ISOLATION_NAME}' || ${managesNamespace}`,
      message:
        "this NetworkPolicy belongs to the namespace's NamespaceSecurity resource; change spec.isolateNetwork there",
      reason: "Forbidden",
    },
    {
      expression: [
        "object == null",
        "(oldObject != null && object.spec == oldObject.spec)",
        staysInNamespace,
        managesNamespace,
      ].join(" || "),
      message:
        "this namespace is isolated, so each ingress rule must name pods of this namespace alone; others are let in by spec.isolateNetwork of its NamespaceSecurity resource",
      reason: "Forbidden",
    },
  ],
};
