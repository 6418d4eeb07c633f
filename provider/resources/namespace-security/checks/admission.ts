// The checks of the enforcement and the queues against what was observed in the cluster.
import { MUTATING_POLICY_FLAGS } from "../../../clients/kubernetes/feature-gates";
import { QUEUE } from "../../../clients/kubernetes/kai";
import { listOf, quote } from "../../../common/text";
import { type Diagnostic, error, warning } from "../../../framework/diagnostics";
import type { CommonArgs } from "../../../framework/schema/arguments";
import type { Summary } from "../../../framework/types";
import type { TenantRequest } from "../desired";
import { enforcementOf, injectsDefaults } from "../manifest";
import type { ObservedTenant } from "../observe";

const declaredNames: Summary<CommonArgs, Set<string>> = {
  create: () => new Set(),
  add: (names, { metadata }) => void names.add(metadata.name),
};

function* checkPoliciesServed({ args }: TenantRequest, observed: ObservedTenant): Iterable<Diagnostic> {
  const { versionWithoutPolicies, onlyValidates } = observed;
  if (versionWithoutPolicies !== undefined) {
    yield error(
      ["spec", "enforce"],
      `spec.enforce is "${enforcementOf(args.spec)}", but this cluster (${versionWithoutPolicies}) does not serve ValidatingAdmissionPolicy, which comes with Kubernetes 1.30. Upgrade it, or set spec.enforce to "off".`,
    );
  } else if (onlyValidates && injectsDefaults(args)) {
    const flags = Object.entries(MUTATING_POLICY_FLAGS).map(([name, value]) => `--${name}=${value}`);
    const message = `This cluster does not serve MutatingAdmissionPolicy, so nothing is filled in, and pods must set their own IDs and queue. Kubernetes 1.36 serves it. On 1.34 and 1.35, start each API server with ${listOf(flags)}. Then run \`pulumi up --refresh\`. To do without, set spec.injectDefaults to false.`;
    yield { ...warning(["spec", "injectDefaults"], message), topic: "mutating policies" };
  }
}

/** In a preview, a resource that this one depends on may yet create a queue. */
function* checkQueuesTakeWork(request: TenantRequest, { queues, stage }: ObservedTenant): Iterable<Diagnostic> {
  const { args, dependent, program } = request;
  for (const [name, queue] of queues ?? []) {
    const field = name === args.spec.queues?.default ? "default" : "allowed";
    const [path, subject] = [["spec", "queues", field], `spec.queues.${field} names ${quote(name)}`];
    const mayCome = (stage === "preview" && dependent) || program.summarize(QUEUE.kind, declaredNames).has(name);
    if (!queue && !mayCome) {
      yield warning(
        path,
        `${subject}, but there is no such Queue, so KAI starts no pod in it. Create it, or correct the name.`,
      );
    } else if (queue?.status?.childQueues?.length) {
      yield warning(path, `${subject}, which has child queues, so KAI starts no pod in it. Name one of those.`);
    }
  }
}

/** KAI never moves a PodGroup, and the policy judges only the writes that change one. */
function* checkPodGroupsInQueues({ args }: TenantRequest, { podGroups = [] }: ObservedTenant): Iterable<Diagnostic> {
  const { queues } = args.spec;
  const own = [queues?.default, ...(queues?.allowed ?? [])];
  const strays = podGroups
    .filter(({ spec }) => !own.includes(spec?.queue))
    .map(({ metadata, spec }) => `${quote(metadata.name)} (in ${quote(spec?.queue)})`);
  if (strays.length === 0) return;
  yield warning(
    ["spec", "queues"],
    `spec.queues does not move the PodGroups that are in other queues: ${listOf(strays)}. Their pods stay there until their workloads are deleted.`,
  );
}

export const admissionChecks = [checkPoliciesServed, checkQueuesTakeWork, checkPodGroupsInQueues];
