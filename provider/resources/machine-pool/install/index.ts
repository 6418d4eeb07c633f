import pLimit from "p-limit";
import { FleetError, messageOf } from "../../../common/errors";
import { listOf } from "../../../common/text";
import { plainVersion } from "../../../clients/kubernetes/nodes/versions";
import type { PreflightProblem } from "../preflight/checks";
import { type HostFacts, readInstalledVersions, type Part, PARTS, type Versions } from "../preflight/facts";
import type { RemoteHost } from "../remote-host";
import type { PoolArgs } from "../schema";
import { installPackages } from "./apt";
import { type BundleFile, readBundle } from "./bundle";
import { importImages, installFiles } from "./folder";

const UPLOADS_AT_ONCE = 5;

/** Brings containerd, kubeadm and the kubelet to the pool's versions, from where `install` says. */
export class Installer {
  private readonly bundles = new Map<string, Promise<BundleFile[]>>();
  private readonly uploads = pLimit(UPLOADS_AT_ONCE);
  private readonly wanted: Required<Versions>;

  constructor(private readonly args: PoolArgs) {
    const version = plainVersion(args.spec.version);
    this.wanted = { containerd: plainVersion(args.spec.cri.version), kubeadm: version, kubelet: version };
  }

  /** Why a host cannot be given what it lacks. */
  async problems({ versions, tools, architecture }: HostFacts): Promise<PreflightProblem[]> {
    const { skip, folder } = this.args.install ?? {};
    const lacking = this.lacking(versions, PARTS);
    const problem = (message: string): PreflightProblem[] => [{ check: "software", message }];
    if (folder) {
      // apt knows which containerd a Docker can live with. A folder would overwrite it unasked.
      if (lacking.includes("containerd") && versions.containerd && tools.includes("dockerd")) {
        return problem(
          `${this.describe(versions, ["containerd"])}, and install.folder would overwrite the one that Docker uses. ` +
            `Set spec.cri.version to "${versions.containerd}", or install that version yourself.`,
        );
      }
      try {
        const bundle = await this.bundle(folder, architecture);
        const needsRunc = lacking.includes("containerd") && !bundle.some(({ kind }) => kind === "runc");
        const needed = lacking.length > 0 ? ["sha256sum", "tar", ...(needsRunc ? ["runc"] : [])] : [];
        const missing = needed.filter((tool) => !tools.includes(tool));
        if (missing.length > 0)
          return problem(`To install from install.folder, it needs ${listOf(missing)}. Install that first.`);
        const absent = lacking.filter((part) => !bundle.some(({ kind }) => kind === part));
        return absent.length > 0
          ? problem(`${this.describe(versions, absent)}, and install.folder has none. Add it there.`)
          : [];
      } catch (error) {
        return problem(messageOf(error));
      }
    }
    if (lacking.length === 0) return [];
    if (skip) return problem(`${this.describe(versions, lacking)}. Install that, or remove install.skip.`);
    return tools.includes("apt-get")
      ? []
      : problem(`${this.describe(versions, lacking)}, and it has no apt. Set install.folder, or install that.`);
  }

  /** Installs those of `parts` that are missing or at another version. */
  async install(remote: RemoteHost, facts: HostFacts, parts: readonly Part[] = PARTS): Promise<void> {
    const lacking = this.lacking(facts.versions, parts);
    if (lacking.length === 0) return;
    const versions = this.versionsOf(lacking);
    const folder = this.args.install?.folder;
    if (folder) await this.uploads(installFiles, await this.bundle(folder, facts.architecture), remote, versions);
    else await installPackages(this.args, remote, versions);

    const installed = await readInstalledVersions(remote);
    const shadowed = this.lacking(installed, parts);
    if (shadowed.length === 0) return;
    throw new FleetError(
      `${this.describe(installed, shadowed)} even after the install. Remove the copy that comes first in root's PATH.`,
    );
  }

  /** Fails if apt could not install the runtime and the kubelet, or would remove other software for them. */
  async simulateInstall(remote: RemoteHost, facts: HostFacts): Promise<void> {
    const lacking = this.lacking(facts.versions, ["containerd", "kubelet"]);
    if (lacking.length === 0 || this.args.install?.folder) return;
    await installPackages(this.args, remote, this.versionsOf(lacking), { simulate: true });
  }

  async loadImages(remote: RemoteHost, { architecture }: HostFacts): Promise<void> {
    const folder = this.args.install?.folder;
    if (folder) await this.uploads(importImages, await this.bundle(folder, architecture), remote);
  }

  private lacking(versions: Versions, parts: readonly Part[]): Part[] {
    return parts.filter((part) => versions[part] !== this.wanted[part]);
  }

  private versionsOf(parts: Part[]): Versions {
    return Object.fromEntries(parts.map((part) => [part, this.wanted[part]]));
  }

  private describe(versions: Versions, parts: Part[]): string {
    const needs = parts.map(
      (part) => `${part} ${this.wanted[part]}${versions[part] ? ` (it has ${versions[part]})` : ""}`,
    );
    return `It needs ${listOf(needs)}`;
  }

  private bundle(folder: string, architecture: string): Promise<BundleFile[]> {
    const bundle = this.bundles.get(architecture) ?? readBundle(folder, architecture);
    this.bundles.set(architecture, bundle);
    return bundle;
  }
}
