export interface NodeAddress {
  project: string;
  zone: string;
  id: string;
}

export const zonePath = ({ project, zone }: Omit<NodeAddress, "id">): string => `projects/${project}/locations/${zone}`;
export const nodeName = (address: NodeAddress): string => `${zonePath(address)}/nodes/${address.id}`;
export const queuedResourceName = (address: NodeAddress): string =>
  `${zonePath(address)}/queuedResources/${address.id}`;

/** The parts of a node's or a queued resource's full name. */
export function parseResourceName(name: string): NodeAddress {
  const [, project = "", , zone = "", , id = ""] = name.split("/");
  return { project, zone, id };
}

/** Stands for any reservation that the project has in the zone. */
export const anyReservationName = (address: Omit<NodeAddress, "id">): string => `${zonePath(address)}/reservations/-`;

export const isProjectNumber = (project: string): boolean => /^\d+$/.test(project);
export const bareProject = (project: string): string => project.replace(/^projects\//, "");
export const regionOf = (zone: string): string => zone.replace(/-[^-]+$/, "");

/** A Compute Engine URL from `projects/` onward, since its host and API version do not matter. */
export const withoutHost = (url: string): string => url.replace(/^(https:)?\/\/.*?\/(?=projects\/)/, "");
