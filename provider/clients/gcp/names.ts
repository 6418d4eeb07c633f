export interface Place {
  project: string;
  zone: string;
  id: string;
}

export const zonePath = ({ project, zone }: Omit<Place, "id">): string => `projects/${project}/locations/${zone}`;
export const nodeName = (place: Place): string => `${zonePath(place)}/nodes/${place.id}`;
export const requestName = (place: Place): string => `${zonePath(place)}/queuedResources/${place.id}`;

/** The parts of a node's or a queued resource's full name. */
export function placeOf(name: string): Place {
  const [, project = "", , zone = "", , id = ""] = name.split("/");
  return { project, zone, id };
}

export const bareProject = (project: string): string => project.replace(/^projects\//, "");
export const regionOf = (zone: string): string => zone.replace(/-[^-]+$/, "");

/** A Compute Engine URL from `projects/` onward, since its host and API version do not matter. */
export const withoutHost = (url: string): string => url.replace(/^(https:)?\/\/.*?\/(?=projects\/)/, "");
