export interface Urn {
  stack: string;
  project: string;
  /** The types of the resource's parents, then its own. */
  type: string;
  className: string;
  name: string;
}

export function parseUrn(urn: string): Urn {
  const [stack = "", project = "", type = "", ...name] = urn.replace(/^urn:pulumi:/, "").split("::");
  return { stack, project, type, className: type.slice(type.lastIndexOf(":") + 1), name: name.join("::") };
}

/** `Queue "vision"`, which opens every message about a resource. */
export function titleOf(urn: string): string {
  const { className, name } = parseUrn(urn);
  return `${className} ${JSON.stringify(name)}`;
}

/** The advice for a resource that meets what `owner` has, if that is another resource of the same stack. */
export function suggestAlias(urn: string, owner: string): string | undefined {
  const [ours, theirs] = [parseUrn(urn), parseUrn(owner)];
  if (urn === owner || ours.stack !== theirs.stack || ours.project !== theirs.project) return undefined;
  const alias = ours.type === theirs.type ? `{ name: ${JSON.stringify(theirs.name)} }` : JSON.stringify(owner);
  return `If you renamed or moved that resource, add the option aliases: [${alias}].`;
}

/** `project/stack`, perhaps after an organization, which a URN does not hold. */
export const STACK_NAME = /^(?:[\w.-]+\/)?([\w.-]+\/[\w.-]+)$/;

export function stackNameOf(urn: string): string {
  const { project, stack } = parseUrn(urn);
  return `${project}/${stack}`;
}

/** Whether the argument `adopt` names this owner, by its URN or by its stack. */
export function namesOwner(adopt: boolean | string | undefined, owner: string): boolean {
  return adopt === owner || (typeof adopt === "string" && STACK_NAME.exec(adopt)?.[1] === stackNameOf(owner));
}
