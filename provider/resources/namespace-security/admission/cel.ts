// CEL that the policies share. It has no functions of one's own, so these write an expression for the given text.
import { crdName } from "../../../clients/kubernetes/objects";
import { POD_GROUP } from "../../../clients/kubernetes/kai";
import { ALLOCATION_ANNOTATIONS } from "../ids/allocation";
import { ENFORCE_LABEL, EXEMPT_ANNOTATION, POD_SECURITY } from "../manifest";

const BLOCK = "[0-9]{1,18}[/-][0-9]{1,18}";
export const BLOCKS = `${BLOCK}(,${BLOCK})*`;

export const namespaceLabel = (key: string): string => `namespaceObject.metadata.?labels[?'${key}'].orValue('')`;

/** It is empty where it is missing or does not match `pattern`, since an error in a policy would deny every pod. */
export function namespaceAnnotation(key: string, pattern?: string): string {
  const text = `namespaceObject.metadata.?annotations[?'${key}'].orValue('')`;
  return pattern ? `(${text}.matches('^(${pattern})$') ? ${text} : '')` : text;
}

/** The first and the last ID of a block. */
export const bounds = (text: string): string =>
  `${text}.contains('/') ? [int(${text}.split('/')[0]), int(${text}.split('/')[0]) + int(${text}.split('/')[1]) - 1] : ${text}.split('-').map(n, int(n))`;

/** What a pod's namespace says. `users` and `fsGroup` may be read only where their text is not empty. */
export const tenantVariables = {
  exempted: namespaceAnnotation(EXEMPT_ANNOTATION),
  exempt:
    "variables.exempted != '' && object.spec.?serviceAccountName.orValue('default') in variables.exempted.split(',')",
  usersText: namespaceAnnotation(ALLOCATION_ANNOTATIONS.uidRange, BLOCK),
  users: bounds("variables.usersText"),
  annotatedGroups: namespaceAnnotation(ALLOCATION_ANNOTATIONS.supplementalGroups, BLOCKS),
  ownGroupsText: "variables.annotatedGroups == '' ? variables.usersText : variables.annotatedGroups",
  fsGroup: "int(variables.ownGroupsText.find('[0-9]+'))",
  levelText: namespaceAnnotation(ALLOCATION_ANNOTATIONS.mcs),
  restricted: `(${namespaceLabel(ENFORCE_LABEL)} == 'deny' ? ${namespaceLabel(`${POD_SECURITY}enforce`)} : ${namespaceLabel(`${POD_SECURITY}warn`)}) == 'restricted'`,
};

export const listVariables = (variables: Record<string, string>): object[] =>
  Object.entries(variables).map(([name, expression]) => ({ name, expression }));

export const withLabels = (...keys: string[]): object => ({
  matchExpressions: keys.map((key) => ({ key, operator: "Exists" })),
});

export const NEW_PODS = { apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods"] };
export const DEBUGGED_PODS = { ...NEW_PODS, operations: ["UPDATE"], resources: ["pods/ephemeralcontainers"] };

/**
 * The members by which a policy and its bindings act only while the cluster has KAI's PodGroup CRD. The API server
 * looks for it at each request, so KAI may be installed before or after the namespace.
 */
export const WHERE_KAI_RUNS = {
  policy: { paramKind: { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition" } },
  binding: { paramRef: { name: crdName(POD_GROUP), parameterNotFoundAction: "Allow" } },
};
