// The admission policies. One set serves the whole cluster, and it acts only on namespaces with the enforce label.
import { FIELD_MANAGER, KEY_PREFIX, MODE_ANNOTATION } from "../../../clients/kubernetes/annotations";
import type { Kind, LiveObject, Manifest } from "../../../clients/kubernetes/objects";
import { ALLOCATION_ANNOTATIONS, ALLOCATION_PARTS } from "../ids/allocation";
import { POLICY, POLICY_BINDING, RANGE_ALLOCATION } from "../kinds";
import {
  ENFORCE_LABEL,
  EXEMPT_ANNOTATION,
  OVERWRITTEN_ANNOTATION,
  POD_SECURITY,
  POLICY_REVISION,
  REVISION_ANNOTATION,
} from "../manifest";
import { APP_ARMOR_PREFIX, BASELINE_CAPABILITIES, BASELINE_SYSCTLS } from "./pod-security";

export const POD_POLICY = "compute-fleet-tenant-pods";
export const NAMESPACE_POLICY = "compute-fleet-tenant-namespaces";
export const ALLOCATOR_MANAGER = `${FIELD_MANAGER}-allocator`;

/** The SELinux types under which a level isolates. A container that names none gets `container_t`. */
export const CONFINED_TYPES = ["", "container_t"];

const POLICY_REVISION_ANNOTATION = `${KEY_PREFIX}revision`;

// The names of the CEL variables are part of the stored policies, so renaming one needs a new `POLICY_REVISION`.
const [UIDS, GROUPS, LEVEL] = [
  ALLOCATION_ANNOTATIONS.uidRange,
  ALLOCATION_ANNOTATIONS.supplementalGroups,
  ALLOCATION_ANNOTATIONS.mcs,
].map((key) => `'${key}'`);

/** CEL has no functions of one's own, so these write an expression for the given text. */
const bounds = (text: string): string =>
  `${text}.contains('/') ? [int(${text}.split('/')[0]), int(${text}.split('/')[0]) + int(${text}.split('/')[1]) - 1] : ${text}.split('-').map(n, int(n))`;
const levelParts = (text: string): string =>
  `[${text}.substring(0, ${text}.lastIndexOf(':') + 1)] + ${text}.substring(${text}.lastIndexOf(':') + 1).split(',')`;
const effective = (name: string, absent: string): string =>
  `variables.containers.map(c, c.?securityContext.?${name}.orValue(object.spec.?securityContext.?${name}.orValue(${absent})))`;
const inGroups = (id: string): string => `variables.groups.exists(b, ${id} >= b[0] && ${id} <= b[1])`;
const since = (revision: number, condition: string): string => `variables.revision < ${revision} || (${condition})`;

const podVariables = {
  marks: "namespaceObject.metadata.annotations",
  exempted: `variables.marks[?'${EXEMPT_ANNOTATION}'].orValue('')`,
  exempt:
    "variables.exempted != '' && object.spec.?serviceAccountName.orValue('default') in variables.exempted.split(',')",
  users: bounds(`variables.marks[${UIDS}]`),
  groupsText: `variables.marks[?${GROUPS}].orValue(variables.marks[${UIDS}])`,
  groups: `variables.groupsText.split(',').map(b, ${bounds("b")})`,
  level: levelParts(`variables.marks[${LEVEL}]`),
  containers:
    "object.spec.containers + object.spec.?initContainers.orValue([]) + object.spec.?ephemeralContainers.orValue([])",
  contexts: "[object.spec.?securityContext.orValue({})] + variables.containers.map(c, c.?securityContext.orValue({}))",
  revision: `int(variables.marks[?'${REVISION_ANNOTATION}'].orValue('1'))`,
};

const handlers = ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle.?postStart", "lifecycle.?preStop"];

/** What Pod Security's `baseline` asks, beyond the host's paths and namespaces, privileged containers and SELinux. */
const baseline = {
  "added capabilities": `variables.contexts.all(s, s.?capabilities.?add.orValue([]).all(a, a in ${JSON.stringify(BASELINE_CAPABILITIES)}))`,
  "unsafe sysctls": `object.spec.?securityContext.?sysctls.orValue([]).all(s, s.name in ${JSON.stringify(BASELINE_SYSCTLS)})`,
  "host ports": "variables.containers.all(c, c.?ports.orValue([]).all(p, p.?hostPort.orValue(0) == 0))",
  "probes and hooks of another host": `variables.containers.all(c, [${handlers.map((path) => `c.?${path}.orValue({})`).join(", ")}].all(h, h.?httpGet.?host.orValue('') == '' && h.?tcpSocket.?host.orValue('') == ''))`,
  "an unmasked procMount and hostProcess":
    "variables.contexts.all(s, s.?procMount.orValue('Default') == 'Default' && !s.?windowsOptions.?hostProcess.orValue(false))",
  "unconfined seccomp and AppArmor profiles": [
    "variables.contexts.all(s, s.?seccompProfile.?type.orValue('') != 'Unconfined' && s.?appArmorProfile.?type.orValue('') != 'Unconfined')",
    `object.metadata.?annotations.orValue({}).all(k, !k.startsWith('${APP_ARMOR_PREFIX}') || object.metadata.annotations[k] != 'unconfined')`,
  ].join(" && "),
};

/** Each is a condition, and a CEL expression for what to say when it does not hold. */
const podChecks = [
  [
    `${effective("runAsUser", "-1")}.all(id, id >= variables.users[0] && id <= variables.users[1])`,
    `'every container must set runAsUser to an ID of the block ' + variables.marks[${UIDS}]`,
  ],
  [
    `${effective("runAsGroup", "0")}.all(id, id == 0 || ${inGroups("id")})`,
    "'runAsGroup must be 0 or an ID of ' + variables.groupsText",
  ],
  [
    "object.spec.?securityContext.?fsGroup.orValue(-1) == variables.groups[0][0]",
    "'the pod must set fsGroup to ' + string(variables.groups[0][0])",
  ],
  [
    `object.spec.?securityContext.?supplementalGroups.orValue([]).all(id, ${inGroups("id")})`,
    "'supplementalGroups must be IDs of ' + variables.groupsText",
  ],
  [
    `${effective("seLinuxOptions", "{}")}.map(o, o.?level.orValue(':')).all(l, sets.equivalent(${levelParts("l")}, variables.level))`,
    `'every container must set seLinuxOptions.level to ' + variables.marks[${LEVEL}]`,
  ],
  // The pod's own level labels its volumes, whatever its containers say.
  [
    since(
      2,
      `[object.spec.?securityContext.?seLinuxOptions.?level.orValue('')].all(l, l == '' || sets.equivalent(${levelParts("l")}, variables.level))`,
    ),
    `'the pod must set seLinuxOptions.level to ' + variables.marks[${LEVEL}] + ', or to nothing'`,
  ],
  [
    since(
      2,
      `variables.contexts.all(s, s.?seLinuxOptions.?type.orValue('') in ${JSON.stringify(CONFINED_TYPES)} && s.?seLinuxOptions.?user.orValue('') == '' && s.?seLinuxOptions.?role.orValue('') == '')`,
    ),
    "'seLinuxOptions may name no user, no role and no type but container_t'",
  ],
  // Pod Security cannot exempt a service account, so a namespace that exempts one has to lower its level for all.
  [
    `variables.exempted == '' || !(${[
      "object.spec.?volumes.orValue([]).exists(v, has(v.hostPath))",
      "variables.containers.exists(c, c.?securityContext.?privileged.orValue(false))",
      ...["hostNetwork", "hostPID", "hostIPC"].map((name) => `object.spec.?${name}.orValue(false)`),
    ].join(" || ")})`,
    "'hostPath, host namespaces and privileged containers are for these service accounts alone: ' + variables.exempted",
  ],
  ...Object.entries(baseline).map(([what, condition]) => [
    since(2, `variables.exempted == '' || (${condition})`),
    `'${what} are for these service accounts alone: ' + variables.exempted`,
  ]),
];

const podPolicy = {
  failurePolicy: "Fail",
  matchConstraints: {
    resourceRules: [
      { apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods"] },
      { apiGroups: [""], apiVersions: ["v1"], operations: ["UPDATE"], resources: ["pods/ephemeralcontainers"] },
    ],
  },
  variables: Object.entries(podVariables).map(([name, expression]) => ({ name, expression })),
  validations: podChecks.map(([condition, messageExpression]) => ({
    expression: `variables.exempt || (${condition})`,
    messageExpression,
    reason: "Forbidden",
  })),
};

const unchanged = (section: string, keys: string[]): string =>
  `${JSON.stringify(keys)}.all(k, object.metadata.?${section}[?k] == oldObject.metadata.?${section}[?k])`;

// The field manager keeps an administrator from a slip. The permission keeps a tenant from borrowing the name.
// A rendered namespace is not in direct mode, and is changed by whatever applies its file.
const isDeliberate = [
  `(request.?options.?fieldManager.orValue('') in ['${FIELD_MANAGER}', '${ALLOCATOR_MANAGER}'] || oldObject.metadata.?annotations[?'${MODE_ANNOTATION}'].orValue('') != 'direct')`,
  `authorizer.group('${RANGE_ALLOCATION.apiVersion.split("/")[0]}').resource('${RANGE_ALLOCATION.plural}').name('scc-uid').check('update').allowed()`,
].join(" && ");

const namespacePolicy = {
  failurePolicy: "Fail",
  matchConstraints: {
    resourceRules: [
      {
        apiGroups: [""],
        apiVersions: ["v1"],
        operations: ["UPDATE"],
        // Both subresources accept changes to the metadata.
        resources: ["namespaces", "namespaces/status", "namespaces/finalize"],
      },
    ],
  },
  validations: [
    {
      expression: [
        `!oldObject.metadata.?labels[?'${ENFORCE_LABEL}'].hasValue()`,
        `(${unchanged("annotations", [...ALLOCATION_PARTS.map((part) => ALLOCATION_ANNOTATIONS[part]), EXEMPT_ANNOTATION, REVISION_ANNOTATION, OVERWRITTEN_ANNOTATION])} && ${unchanged("labels", [ENFORCE_LABEL, `${POD_SECURITY}enforce`])})`,
        `(${isDeliberate})`,
      ].join(" || "),
      message:
        "the IDs, the SELinux level and the enforcement of this namespace belong to its NamespaceSecurity resource; change them there",
      reason: "Forbidden",
    },
  ],
};

export interface PolicyObject {
  kind: Kind;
  manifest: Manifest;
}

function makePolicyObject(kind: Kind, name: string, spec: object): PolicyObject {
  return {
    kind,
    manifest: { metadata: { name, annotations: { [POLICY_REVISION_ANNOTATION]: String(POLICY_REVISION) } }, spec },
  };
}

function withBindings(name: string, spec: object, selector: string): PolicyObject[] {
  const bindings = Object.entries({ warn: "Warn", deny: "Deny" }).map(([enforce, action]) =>
    makePolicyObject(POLICY_BINDING, `${name}-${enforce}`, {
      policyName: name,
      validationActions: [action],
      matchResources: { [selector]: { matchLabels: { [ENFORCE_LABEL]: enforce } } },
    }),
  );
  return [makePolicyObject(POLICY, name, spec), ...bindings];
}

/** The pod policy goes first, so that a probe that finds this revision of the other proves both. */
export const POLICY_OBJECTS: PolicyObject[] = [
  ...withBindings(POD_POLICY, podPolicy, "namespaceSelector"),
  // An object selector also matches the old object, so removing the label is no way out.
  ...withBindings(NAMESPACE_POLICY, namespacePolicy, "objectSelector"),
];

export function isOfLaterRevision(policy: LiveObject | undefined): boolean {
  return Number(policy?.metadata.annotations?.[POLICY_REVISION_ANNOTATION]) > POLICY_REVISION;
}
