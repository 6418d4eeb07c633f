// The policies that hold a pod to its namespace's IDs, and that guard what the namespace says of them.
import { FIELD_MANAGER, MODE_ANNOTATION } from "../../../clients/kubernetes/annotations";
import { TENANT_LABEL } from "../access/label";
import { ALLOCATION_ANNOTATIONS, ALLOCATION_PARTS } from "../ids/allocation";
import { SHARED_GROUPS_ANNOTATION } from "../ids/shared-groups";
import { RANGE_ALLOCATION } from "../kinds";
import {
  ENFORCE_LABEL,
  OVERWRITTEN_ANNOTATION,
  POD_SECURITY,
  REVISION_ANNOTATION,
  RULE_ANNOTATIONS,
  RULE_LABELS,
} from "../manifest";
import { BLOCKS, bounds, DEBUGGED_PODS, listVariables, namespaceAnnotation, NEW_PODS, tenantVariables } from "./cel";
import { APP_ARMOR_PREFIX, BASELINE_CAPABILITIES, BASELINE_SYSCTLS } from "./pod-security";

export const POD_POLICY = "compute-fleet-tenant-pods";
export const NAMESPACE_POLICY = "compute-fleet-tenant-namespaces";
export const ALLOCATOR_MANAGER = `${FIELD_MANAGER}-allocator`;

const levelParts = (text: string): string =>
  `[${text}.substring(0, ${text}.lastIndexOf(':') + 1)] + ${text}.substring(${text}.lastIndexOf(':') + 1).split(',')`;
const isOwnLevel = (text: string): string => `sets.equivalent(${levelParts(text)}, variables.level)`;
const effective = (name: string, absent: string): string =>
  `variables.containers.map(c, c.?securityContext.?${name}.orValue(object.spec.?securityContext.?${name}.orValue(${absent})))`;
const inGroups = (id: string): string => `variables.groups.exists(b, ${id} >= b[0] && ${id} <= b[1])`;
const since = (revision: number, condition: string): string => `variables.revision < ${revision} || (${condition})`;
/** A rule about a value that the namespace lacks holds for every pod. */
const given = (variable: string, condition: string): string => `variables.${variable} == '' || (${condition})`;

const podVariables = {
  ...tenantVariables,
  revisionText: namespaceAnnotation(REVISION_ANNOTATION, "[0-9]{1,9}"),
  revision: "variables.revisionText == '' ? 1 : int(variables.revisionText)",
  sharedText: `variables.revision < 2 ? '' : ${namespaceAnnotation(SHARED_GROUPS_ANNOTATION, BLOCKS)}`,
  groupsText: "variables.ownGroupsText + (variables.sharedText == '' ? '' : ',' + variables.sharedText)",
  groups: `variables.groupsText.split(',').map(b, ${bounds("b")})`,
  level: levelParts("variables.levelText"),
  containers:
    "object.spec.containers + object.spec.?initContainers.orValue([]) + object.spec.?ephemeralContainers.orValue([])",
  contexts: "[object.spec.?securityContext.orValue({})] + variables.containers.map(c, c.?securityContext.orValue({}))",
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
    given("usersText", `${effective("runAsUser", "-1")}.all(id, id >= variables.users[0] && id <= variables.users[1])`),
    "'every container must set runAsUser to an ID of the block ' + variables.usersText",
  ],
  [
    given("ownGroupsText", `${effective("runAsGroup", "0")}.all(id, id == 0 || ${inGroups("id")})`),
    "'runAsGroup must be 0 or an ID of ' + variables.groupsText",
  ],
  [
    given("ownGroupsText", "object.spec.?securityContext.?fsGroup.orValue(-1) == variables.fsGroup"),
    "'the pod must set fsGroup to ' + string(variables.fsGroup)",
  ],
  [
    given("ownGroupsText", `object.spec.?securityContext.?supplementalGroups.orValue([]).all(id, ${inGroups("id")})`),
    "'supplementalGroups must be IDs of ' + variables.groupsText",
  ],
  [
    given("levelText", `${effective("seLinuxOptions", "{}")}.map(o, o.?level.orValue(':')).all(l, ${isOwnLevel("l")})`),
    "'every container must set seLinuxOptions.level to ' + variables.levelText",
  ],
  // The pod's own level labels its volumes, whatever its containers say.
  [
    since(
      2,
      given(
        "levelText",
        `variables.contexts.map(s, s.?seLinuxOptions.?level.orValue('')).all(l, l == '' || (${isOwnLevel("l")} && size(${levelParts("l")}) == size(variables.level)))`,
      ),
    ),
    "'the pod must set seLinuxOptions.level to ' + variables.levelText + ', or to nothing, and no level may repeat a category'",
  ],
  // A type such as spc_t ignores the level.
  [
    since(
      2,
      `variables.contexts.all(s, ${["user", "role", "type"].map((name) => `s.?seLinuxOptions.?${name}.orValue('') == ''`).join(" && ")})`,
    ),
    "'seLinuxOptions may name no user, no role and no type'",
  ],
  // A profile on the host may allow every system call.
  [
    since(2, "!variables.restricted || variables.contexts.all(s, s.?seccompProfile.?type.orValue('') != 'Localhost')"),
    "'seccompProfile.type must be RuntimeDefault'",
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

export const podPolicy = {
  failurePolicy: "Fail",
  matchConstraints: { resourceRules: [NEW_PODS, DEBUGGED_PODS] },
  variables: listVariables(podVariables),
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

const guardedLabels = [ENFORCE_LABEL, `${POD_SECURITY}enforce`, TENANT_LABEL, ...RULE_LABELS];
const guardedAnnotations = [
  ...ALLOCATION_PARTS.map((part) => ALLOCATION_ANNOTATIONS[part]),
  ...[REVISION_ANNOTATION, OVERWRITTEN_ANNOTATION, ...RULE_ANNOTATIONS],
];

export const namespacePolicy = {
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
        `(${unchanged("annotations", guardedAnnotations)} && ${unchanged("labels", guardedLabels)})`,
        `(${isDeliberate})`,
      ].join(" || "),
      message:
        "the IDs, the SELinux level, the queues and the enforcement of this namespace belong to its NamespaceSecurity resource; change them there",
      reason: "Forbidden",
    },
  ],
};
