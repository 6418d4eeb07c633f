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
