// The policies that keep a namespace's work in its queues. KAI schedules a pod in the `spec.queue` of its PodGroup, which
// it takes from the queue label of the pod's top owner, else of the pod, else from a `project` label or `default-queue`.
import {
  KAI_GROUP,
  POD_GROUP,
  POD_GROUP_ANNOTATION,
  QUEUE_LABEL,
  RESERVATION_APP,
  SCHEDULER_NAME,
} from "../../../clients/kubernetes/kai";
import { ALLOWED_QUEUES_ANNOTATION, DEFAULT_QUEUE_LABEL, ENFORCE_LABEL } from "../manifest";
import { listVariables, namespaceAnnotation, namespaceLabel, NEW_PODS, WHERE_KAI_RUNS, withLabels } from "./cel";

export const QUEUE_POLICY = "compute-fleet-tenant-queues";
export const GPU_POLICY = "compute-fleet-tenant-gpus";

/** Whole GPUs and MIG slices, and any device class, since a pod does not say which of those are GPUs. */
export const GPU_RESOURCES = "^(nvidia[.]com/(gpu|mig-)|amd[.]com/gpu|deviceclass[.]resource[.]kubernetes[.]io/)";
export const GPU_ANNOTATIONS = ["gpu-fraction", "gpu-memory"];

const namespaceSelector = withLabels(ENFORCE_LABEL, DEFAULT_QUEUE_LABEL);
/** In every namespace, as KAI and the garbage collector do. */
const MANAGES_POD_GROUPS = `authorizer.group('${KAI_GROUP}').resource('${POD_GROUP.plural}').check('update').allowed()`;
const TEMPLATES = ["spec.?template", "spec.?jobTemplate", "spec.?jobTemplate.?spec.?template"];

/** The metadata of an object and of its templates. In a custom resource, those fields could hold anything. */
const listMetadata = (object: string): string =>
  `[${object}.?metadata.orValue({})] + (variables.isBuiltIn ? [${TEMPLATES.map((path) => `${object}.?${path}.?metadata.orValue({})`).join(", ")}] : [])`;

/** The values that this request brings in. One that was there before must not keep an object from being cleaned up. */
function listNew(section: string, key: string): string {
  const valuesIn = (list: string): string =>
    `variables.${list}.filter(m, m.?${section}[?'${key}'].hasValue()).map(m, m.${section}['${key}'])`;
  return `${valuesIn("present")}.filter(v, !(v in ${valuesIn("former")}))`;
}

const queueVariables = {
  others: `${namespaceAnnotation(ALLOWED_QUEUES_ANNOTATION)}.split(',').filter(q, q != '')`,
  queues: `[${namespaceLabel(DEFAULT_QUEUE_LABEL)}] + variables.others`,
  hint: "'this namespace may use only these queues: ' + variables.queues.join(', ')",
  isBuiltIn: "request.kind.group in ['', 'apps', 'batch']",
  isPod: "request.kind.group == '' && request.kind.kind == 'Pod'",
  present: listMetadata("object"),
  former: `oldObject == null ? [] : ${listMetadata("oldObject")}`,
  foreign: `${listNew("labels", QUEUE_LABEL)}.filter(q, !(q in variables.queues))`,
};

const queueChecks = [
  [
    "size(variables.foreign) == 0",
    `'the label ${QUEUE_LABEL} is "' + variables.foreign[0] + '", but ' + variables.hint`,
  ],
  // Whatever KAI's pod grouper goes by, it has to write this.
  [
    [
      `request.kind.group != '${KAI_GROUP}' || request.kind.kind != '${POD_GROUP.kind}'`,
      "object.?spec.?queue.orValue('') in variables.queues",
      "(oldObject != null && oldObject.?spec.?queue == object.?spec.?queue)",
    ].join(" || "),
    `'spec.queue is "' + object.?spec.?queue.orValue('') + '", but ' + variables.hint`,
  ],
  [
    `!variables.isPod || oldObject != null || object.spec.?schedulerName.orValue('') != '${SCHEDULER_NAME}' || object.metadata.?labels[?'${QUEUE_LABEL}'].hasValue()`,
    `'a pod of ${SCHEDULER_NAME} must have the label ${QUEUE_LABEL}, and ' + variables.hint`,
  ],
  // KAI up to v0.16.9 finds a pod's group by this name in any namespace. No other namespace's name and a dot start it.
  [
    [
      `${listNew("annotations", POD_GROUP_ANNOTATION)}.all(name, name.startsWith(request.namespace + '.'))`,
      `((variables.isPod || !variables.isBuiltIn) && ${MANAGES_POD_GROUPS})`,
    ].join(" || "),
    `'the annotation ${POD_GROUP_ANNOTATION} must be left to KAI, or name a PodGroup that starts with "' + request.namespace + '."'`,
  ],
  [
    `!('${RESERVATION_APP}' in ${listNew("labels", "app")})`,
    `'the label app=${RESERVATION_APP} is for the pods of KAI itself'`,
  ],
];

// The garbage collector deletes a PodGroup with the pods' top owner, which they can outlive. It tries again later.
const mayDeletePodGroup = [
  "size(oldObject.metadata.?ownerReferences.orValue([])) == 0",
  "has(namespaceObject.metadata.deletionTimestamp)",
  "!oldObject.?status.?resourcesStatus.?requested.orValue({}).exists(name, name.matches('gpu|/mig-'))",
].join(" || ");

/** Any object can own a pod, and labels can be added later, so it looks at every write of every kind. */
export const queuePolicy = {
  failurePolicy: "Fail",
  matchConstraints: {
    namespaceSelector,
    resourceRules: [
      { apiGroups: ["*"], apiVersions: ["*"], operations: ["CREATE", "UPDATE"], resources: ["*"], scope: "Namespaced" },
      { apiGroups: [KAI_GROUP], apiVersions: ["*"], operations: ["DELETE"], resources: [POD_GROUP.plural] },
    ],
  },
  variables: listVariables(queueVariables),
  validations: [
    ...queueChecks.map(([expression, messageExpression]) => ({
      expression: `request.operation == 'DELETE' || ${expression}`,
      messageExpression,
      reason: "Forbidden",
    })),
    {
      expression: `request.operation != 'DELETE' || ${mayDeletePodGroup}`,
      message: "a PodGroup must stay until its pods with GPUs have ended, or they would run in no queue",
      reason: "Forbidden",
    },
  ],
};

/** A device cannot be requested without a limit. */
const asksForGpu = (pod: string): string =>
  [
    `(${pod}.spec.containers + ${pod}.spec.?initContainers.orValue([])).map(c, c.?resources.?limits.orValue({})).exists(l, l.exists(name, name.matches('${GPU_RESOURCES}') && l[name] != '0'))`,
    `${JSON.stringify(GPU_ANNOTATIONS)}.exists(key, ${pod}.metadata.?annotations[?key].hasValue())`,
    `size(${pod}.spec.?resourceClaims.orValue([])) > 0`,
  ].join(" || ");

const goesThroughKai = `object.spec.?schedulerName.orValue('') == '${SCHEDULER_NAME}' && object.spec.?nodeName.orValue('') == ''`;

const formerGroup = `oldObject.metadata.?annotations[?'${POD_GROUP_ANNOTATION}'].orValue('')`;
const keepsAnnotations = `${JSON.stringify([POD_GROUP_ANNOTATION, ...GPU_ANNOTATIONS, "gpu-fraction-num-devices"])}.all(key, object.metadata.?annotations[?key] == oldObject.metadata.?annotations[?key])`;
/** A PodGroup is deleted with the owner that it is named after, which for a pod of a Deployment is that pod. */
const keepsOwners = `${formerGroup}.endsWith(oldObject.metadata.uid) || oldObject.metadata.?ownerReferences.orValue([]).all(old, object.metadata.?ownerReferences.orValue([]).exists(owner, owner.uid == old.uid))`;

export const gpuPolicy = {
  failurePolicy: "Fail",
  ...WHERE_KAI_RUNS.policy,
  matchConstraints: { namespaceSelector, resourceRules: [{ ...NEW_PODS, operations: ["CREATE", "UPDATE"] }] },
  validations: [
    {
      expression: `oldObject != null || (${goesThroughKai}) || !(${asksForGpu("object")})`,
      messageExpression: `'a pod that asks for a GPU must go through a queue: set schedulerName to ${SCHEDULER_NAME} and the label ${QUEUE_LABEL} to ' + ${namespaceLabel(DEFAULT_QUEUE_LABEL)} + ', and set no nodeName'`,
      reason: "Forbidden",
    },
    // A pod that has lost its PodGroup keeps its GPUs, counts in no queue, and is never reclaimed.
    {
      expression: [
        `oldObject == null || ${formerGroup} == ''`,
        `(${keepsAnnotations} && (${keepsOwners}))`,
        `!(${asksForGpu("oldObject")})`,
        MANAGES_POD_GROUPS,
      ].join(" || "),
      message: `a pod with a GPU must stay in its queue, so it keeps its owners and its annotations ${POD_GROUP_ANNOTATION} and gpu-*`,
      reason: "Forbidden",
    },
  ],
};
