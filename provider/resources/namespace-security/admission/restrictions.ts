// What a namespace's labels and annotations ask of its pods.
import type { Metadata } from "../../../clients/kubernetes/objects";
import { sameJson } from "../../../common/json";
import { listOf, quote } from "../../../common/text";
import { type Allocation, readAllocation } from "../ids/allocation";
import { readSharedGroups } from "../ids/shared-groups";
import {
  ALLOWED_QUEUES_ANNOTATION,
  DEFAULT_QUEUE_LABEL,
  ENFORCE_LABEL,
  EXEMPT_ANNOTATION,
  INJECT_LABEL,
  POD_SECURITY,
  REVISION_ANNOTATION,
} from "../manifest";
import { POD_SECURITY_LEVELS } from "./pod-security";

export interface Rules {
  values: Partial<Allocation>;
  exempt: string[];
  revision: number;
  sharedGroups: number[];
  /** The default comes first. Absent where any queue may be used. */
  queues?: string[];
}

export interface Restrictions {
  /** The enforced Pod Security level. */
  level?: string;
  /** Set while the policies deny. */
  policy?: Rules;
  /** What pods are filled in to meet, which under `warn` is not enforced. */
  injected?: { level?: string; policy: Rules };
}

const splitList = (text: string = ""): string[] => text.split(",").filter(Boolean);

export function readQueues({ labels = {}, annotations = {} }: Metadata): string[] | undefined {
  const queue = labels[DEFAULT_QUEUE_LABEL];
  return queue === undefined ? undefined : [queue, ...splitList(annotations[ALLOWED_QUEUES_ANNOTATION])];
}

export function restrictionsOf({ metadata }: { metadata: Metadata }): Restrictions {
  const { labels = {}, annotations = {} } = metadata;
  const enforce = labels[ENFORCE_LABEL];
  const revision = Number(annotations[REVISION_ANNOTATION]) || 1;
  const policy = {
    values: readAllocation({ metadata }),
    exempt: splitList(annotations[EXEMPT_ANNOTATION]),
    revision,
    sharedGroups: revision < 2 ? [] : readSharedGroups({ metadata }),
    queues: readQueues(metadata),
  };
  const injected = { level: labels[POD_SECURITY + (enforce === "deny" ? "enforce" : "warn")], policy };
  return {
    level: labels[`${POD_SECURITY}enforce`],
    policy: enforce === "deny" ? policy : undefined,
    injected: enforce && INJECT_LABEL in labels ? injected : undefined,
  };
}

/** What `after` asks of pods and `before` does not, each in a few words. */
export function listStricterRules(before: Restrictions, after: Restrictions): string[] {
  const rank = ({ level = "privileged" }: Restrictions): number => POD_SECURITY_LEVELS.indexOf(level);
  const [old, next] = [before.policy, after.policy];
  const lost = <T>(read: (rules: Rules) => T[] | undefined): T[] =>
    old && next ? (read(old) ?? []).filter((item) => read(next)?.includes(item) === false) : [];
  const [accounts, groups] = [lost((rules) => rules.exempt), lost((rules) => rules.sharedGroups)];
  const hasFewerQueues = next?.queues && (!old?.queues || lost((rules) => rules.queues).length > 0);
  const rules = [
    rank(after) > rank(before) && `Pod Security ${quote(after.level)}`,
    next && !sameJson(old?.values, next.values) && "the namespace's IDs and label",
    old && next && old.revision < next.revision && "no SELinux user, role or type, and no Localhost seccomp profile",
    accounts.length > 0 && `no exemption for ${listOf(accounts.map(quote), "or")}`,
    groups.length > 0 && `no group ${listOf(groups.map(String), "or")}`,
    hasFewerQueues && `no queue but ${listOf(next.queues?.map(quote) ?? [], "or")}`,
    next && before.injected && !after.injected && "a complete security context of their own",
  ];
  return rules.filter((rule) => typeof rule === "string");
}
