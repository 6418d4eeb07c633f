import { get } from "node:http";
import { join } from "node:path";
import type { Sandbox } from "../../sandbox";

interface Resource {
  /** Whatever kubectl takes for it: its plural, singular and short names. */
  names: string[];
  prefix: string;
  plural: string;
  isNamespaced: boolean;
}

export interface Where {
  namespace?: string;
  subresource?: string;
}

const DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/**
 * Reads through one `kubectl proxy`, since starting kubectl costs far more than a request does. Its socket also leads
 * into a lab. Each method gives `undefined` for anything but a plain answer, and the caller then asks kubectl itself.
 */
export class Reader {
  private readonly socketPath: string;
  private resources: Resource[] = [];

  constructor(sandbox: Sandbox) {
    this.socketPath = join(sandbox.directory, "reader");
    sandbox.spawn("kubectl", ["proxy", "--unix-socket", this.socketPath], { stdio: "ignore" }).unref();
  }

  async get(kind: string, name: string, { namespace = "default", subresource }: Where) {
    const resource = await this.find(kind);
    if (!resource || subresource) return undefined;
    const scope = resource.isNamespaced ? `/namespaces/${namespace}` : "";
    const body = await this.request(`${resource.prefix}${scope}/${resource.plural}/${encodeURIComponent(name)}`);
    if (body?.metadata?.name) return { object: body };
    return body?.reason === "NotFound" && body.details?.name === name ? { object: undefined } : undefined;
  }

  /** The objects of every namespace, as kubectl prints them. `kinds` is separated by commas. */
  async list(kinds: string) {
    const objects: any[] = [];
    for (const kind of kinds.split(",")) {
      const resource = await this.find(kind);
      const list = resource && (await this.request(`${resource.prefix}/${resource.plural}`));
      if (!list?.items) return undefined;
      for (const item of list.items) {
        delete item.metadata.managedFields;
        objects.push({ apiVersion: list.apiVersion, kind: list.kind.replace(/List$/, ""), ...item });
      }
    }
    return objects;
  }

  private async find(kind: string) {
    const isMeant = ({ names }: Resource) => names.includes(kind);
    if (!this.resources.some(isMeant)) this.resources = await this.discover();
    const matches = this.resources.filter(isMeant);
    return matches.length === 1 ? matches[0] : undefined;
  }

  private async discover(): Promise<Resource[]> {
    const lists = await Promise.all(["/api", "/apis"].map((path) => this.request(path, DISCOVERY)));
    const groups = lists.flatMap((list) => list?.items ?? []);
    // A group's preferred version comes first.
    return groups.flatMap(({ metadata, versions: [{ version, resources = [] }] }) =>
      resources.map(({ resource, singularResource, shortNames = [], scope }: any) => ({
        names: [resource, singularResource, ...shortNames],
        prefix: metadata.name ? `/apis/${metadata.name}/${version}` : `/api/${version}`,
        plural: resource,
        isNamespaced: scope === "Namespaced",
      })),
    );
  }

  private request(path: string, accept = "application/json"): Promise<any> {
    const options = { socketPath: this.socketPath, path, headers: { accept }, signal: AbortSignal.timeout(30_000) };
    return new Promise<string>((resolve, reject) => {
      get(options, (response) => {
        let text = "";
        response.setEncoding("utf8").on("data", (chunk) => (text += chunk));
        response.on("error", reject).on("end", () => resolve(text));
      }).on("error", reject);
    })
      .then((text) => JSON.parse(text))
      .catch(() => undefined);
  }
}
