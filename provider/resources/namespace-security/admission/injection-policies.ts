// The policies that fill in what a pod leaves out. They use JSON patches, since an apply configuration overwrites what
// the pod set, and on Kubernetes 1.34 denies a pod that repeats an `env` name.
import { QUEUE_LABEL, SCHEDULER_NAME } from "../../../clients/kubernetes/kai";
import { DEFAULT_QUEUE_LABEL, ENFORCE_LABEL, INJECT_LABEL } from "../manifest";
import {
  DEBUGGED_PODS,
  listVariables,
  namespaceLabel,
  NEW_PODS,
  tenantVariables,
  WHERE_KAI_RUNS,
  withLabels,
} from "./cel";

export const DEFAULTS_POLICY = "compute-fleet-tenant-defaults";
export const SCHEDULER_POLICY = "compute-fleet-tenant-scheduler";

/** When to add it, its path and its value. A parent has to be added before its members. */
type Addition = [condition: string, path: string, value: string];

const patch = (path: string, value: string): string => `JSONPatch{op: 'add', path: ${path}, value: ${value}}`;

const addToPod = (additions: Addition[]): string[] =>
  additions.map(([condition, path, value]) => `(${condition} ? [${patch(`'${path}'`, value)}] : [])`);

/** In the conditions and values, `c` is the container. */
const addToContainers = (list: string, isChosen: string, additions: Addition[]): string[] =>
  additions.map(
    ([condition, path, value]) =>
      `object.spec.?${list}.orValue([]).transformList(i, c, ${isChosen} && ${condition}, ${patch(`'/spec/${list}/' + string(i) + '${path}'`, value)})`,
  );

const lacks = (owner: string, field: string): string => `!${owner}.?securityContext.?${field}.hasValue()`;

/** The fields that a container takes from its pod. */
const inherited: Addition[] = [
  ["variables.usersText != ''", "runAsUser", "variables.users[0]"],
  ["variables.levelText != ''", "seLinuxOptions", "{'level': variables.levelText}"],
  ["variables.restricted", "runAsNonRoot", "true"],
  ["variables.restricted", "seccompProfile", "{'type': 'RuntimeDefault'}"],
];

const addLevel = (owner: string, prefix: string): Addition => [
  `variables.levelText != '' && !(${lacks(owner, "seLinuxOptions")}) && ${lacks(owner, "seLinuxOptions.?level")}`,
  `${prefix}/securityContext/seLinuxOptions/level`,
  "variables.levelText",
];

const podAdditions: Addition[] = [
  ...[...inherited, ["variables.ownGroupsText != ''", "fsGroup", "variables.fsGroup"] satisfies Addition].map(
    ([condition, field, value]): Addition => [
      `${condition} && ${lacks("object.spec", field)}`,
      `/spec/securityContext/${field}`,
      value,
    ],
  ),
  addLevel("object.spec", "/spec"),
];

const dropped = "c.?securityContext.?capabilities.?drop.orValue([])";
/** Kubernetes finds such a container invalid unless it may escalate, which would hide the real objection. */
const isPrivileged =
  "c.?securityContext.?privileged.orValue(false) || 'CAP_SYS_ADMIN' in c.?securityContext.?capabilities.?add.orValue([])";

const containerAdditions: Addition[] = [
  ["!has(c.securityContext)", "/securityContext", "{}"],
  addLevel("c", ""),
  [
    `variables.restricted && ${lacks("c", "allowPrivilegeEscalation")} && !(${isPrivileged})`,
    "/securityContext/allowPrivilegeEscalation",
    "false",
  ],
  [`variables.restricted && ${lacks("c", "capabilities")}`, "/securityContext/capabilities", "{}"],
  [`variables.restricted && !('ALL' in ${dropped})`, "/securityContext/capabilities/drop", `${dropped} + ['ALL']`],
];

const forNewPod = [
  ...addToPod(podAdditions),
  ...["containers", "initContainers"].flatMap((list) => addToContainers(list, "true", containerAdditions)),
];

// A running pod and its earlier debug containers cannot change, so the new container itself gets what the pod lacks.
const forDebugging = addToContainers(
  "ephemeralContainers",
  "!oldObject.spec.?ephemeralContainers.orValue([]).exists(old, old.name == c.name)",
  [
    ...containerAdditions,
    ...inherited.map(([condition, field, value]): Addition => [
      `${condition} && ${lacks("c", field)} && ${lacks("object.spec", field)}`,
      `/securityContext/${field}`,
      value,
    ]),
  ],
);

const forQueue = addToPod([
  ["!has(object.metadata.labels)", "/metadata/labels", "{}"],
  [
    `!object.metadata.?labels[?'${QUEUE_LABEL}'].hasValue()`,
    `/metadata/labels/${QUEUE_LABEL.replace("/", "~1")}`,
    "variables.queue",
  ],
]);

const mutation = (expression: string): object => ({ patchType: "JSONPatch", jsonPatch: { expression } });

/** A pod that could not be filled in is still validated. A sidecar that a webhook adds later is filled in too. */
const common = { failurePolicy: "Ignore", reinvocationPolicy: "IfNeeded" };

export const defaultsPolicy = {
  ...common,
  matchConstraints: {
    namespaceSelector: withLabels(ENFORCE_LABEL, INJECT_LABEL),
    resourceRules: [NEW_PODS, DEBUGGED_PODS],
  },
  variables: listVariables({
    ...tenantVariables,
    queue: namespaceLabel(DEFAULT_QUEUE_LABEL),
    // These fields would make a Windows pod invalid.
    keepsContext: "variables.exempt || object.spec.?os.?name.orValue('') == 'windows'",
  }),
  mutations: [
    mutation(
      [
        `(variables.keepsContext ? [] : oldObject == null ? ${forNewPod.join(" + ")} : ${forDebugging.join(" + ")})`,
        `(variables.queue != '' && oldObject == null ? ${forQueue.join(" + ")} : [])`,
      ].join(" + "),
    ),
  ],
};

export const schedulerPolicy = {
  ...common,
  ...WHERE_KAI_RUNS.policy,
  matchConstraints: {
    namespaceSelector: withLabels(ENFORCE_LABEL, INJECT_LABEL, DEFAULT_QUEUE_LABEL),
    resourceRules: [NEW_PODS],
  },
  // The API server has filled in its own default by now.
  matchConditions: [{ name: "names-no-scheduler", expression: "object.spec.schedulerName == 'default-scheduler'" }],
  mutations: [mutation(`[${patch("'/spec/schedulerName'", `'${SCHEDULER_NAME}'`)}]`)],
};
