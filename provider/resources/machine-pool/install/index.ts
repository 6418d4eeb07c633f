import pLimit from "p-limit";
import { FleetError, messageOf } from "../../../common/errors";
import { listOf } from "../../../common/text";
import { matchesVersion, plainVersion } from "../../../clients/kubernetes/nodes/versions";
import type { PreflightProblem } from "../preflight/checks";
import { type HostFacts, readSoftware, type Part, PARTS, type SoftwareFacts, type Versions } from "../preflight/facts";
import type { RemoteHost } from "../remote-host";
import type { PoolArgs } from "../schema";
import { wantedContainerd } from "../software";
import { type BundleFile, readBundle } from "./bundle";
import { importImages, installFiles } from "./folder";
import { findPackageManager, HostPackages, NotInstallable, type Selection } from "./packages";

const UPLOADS_AT_ONCE = 5;

const problem = (message: string): PreflightProblem[] => [{ check: "software", message }];

/** Brings containerd, kubeadm and the kubelet to the pool's versions, from where `install` says. */
export class Installer {
  private readonly bundles = new Map<string, Promise<BundleFile[]>>();
  /** By address. */
  private readonly selections = new Map<string, Selection>();
  private readonly uploads = pLimit(UPLOADS_AT_ONCE);
  private readonly wanted: Required<Versions>;

  constructor(private readonly args: PoolArgs) {
    const version = plainVersion(args.spec.version);
    this.wanted = { containerd: wantedContainerd(args), kubeadm: version, kubelet: version };
  }

  /** Why a host cannot be given what it lacks. */
  async problems(remote: RemoteHost, facts: HostFacts): Promise<PreflightProblem[]> {
    const { skip, folder } = this.args.install ?? {};
    if (folder) return this.folderProblems(folder, facts);
    const lacking = this.lacking(facts.versions);
    if (lacking.length === 0) return [];
    const needs = this.describe(facts.versions, lacking);
    if (skip) return problem(`${needs}. Install that, or remove install.skip.`);
    const packages = this.packagesOf(remote, facts);
    if (!packages) return problem(`${needs}, and it has no apt or dnf. Set install.folder, or install that.`);
    try {
      if (lacking.includes("containerd")) await packages.checkContainerd(this.wanted.containerd);
      return [];
    } catch (error) {
      if (!(error instanceof NotInstallable)) throw error;
      return problem(error.message);
    }
  }

  /** Gets what a host lacks, and fails where the install would. Nothing that runs is changed. */
  async fetch(remote: RemoteHost, facts: HostFacts): Promise<void> {
    const lacking = this.lacking(facts.versions);
    if (lacking.length === 0) return;
    const folder = this.args.install?.folder;
    const packages = this.packagesOf(remote, facts);
    if (folder) {
      const bundle = await this.bundle(folder, facts.architecture);
      await this.uploads(installFiles, bundle, remote, this.versionsOf(lacking), { checkOnly: true });
    } else await packages?.download(await this.select(packages, remote, facts));
  }

  /** Installs those of `parts` that are missing or at another version, and holds them. Returns what the host then has. */
  async install(remote: RemoteHost, facts: HostFacts, parts: readonly Part[] = PARTS): Promise<SoftwareFacts> {
    const { skip, folder } = this.args.install ?? {};
    const lacking = this.lacking(facts.versions, parts);
    const packages = this.packagesOf(remote, facts);
    if (!skip && parts.includes("containerd") && (folder || lacking.length === 0)) await packages?.hold();
    if (lacking.length === 0) return facts;
    if (folder) {
      const bundle = await this.bundle(folder, facts.architecture);
      await this.uploads(installFiles, bundle, remote, this.versionsOf(lacking), { checkOnly: false });
    } else await packages?.install(await this.select(packages, remote, facts), lacking);

    const installed = await readSoftware(remote);
    const shadowed = this.lacking(installed.versions, parts);
    if (shadowed.length === 0) return installed;
    throw new FleetError(
      `${this.describe(installed.versions, shadowed)} even after the install. Remove the copy that comes first in root's PATH.`,
    );
  }

  /** Why a host cannot be given a further package, which the argument `field` needs. */
  async findPackageProblems(
    remote: RemoteHost,
    facts: HostFacts,
    name: string,
    field: string,
  ): Promise<PreflightProblem[]> {
    try {
      await this.sourceOf(remote, facts, name).chooseExtra(name);
      return [];
    } catch (error) {
      if (!(error instanceof NotInstallable)) throw error;
      return problem(`${field} needs ${name}. ${error.message}`);
    }
  }

  async installPackage(remote: RemoteHost, facts: HostFacts, name: string): Promise<void> {
    const packages = this.sourceOf(remote, facts, name);
    await packages.installExtra(await packages.chooseExtra(name));
  }

  async loadImages(remote: RemoteHost, { architecture }: HostFacts): Promise<void> {
    const folder = this.args.install?.folder;
    if (folder) await this.uploads(importImages, await this.bundle(folder, architecture), remote);
  }

  private async folderProblems(folder: string, facts: HostFacts): Promise<PreflightProblem[]> {
    const { versions, tools, architecture } = facts;
    const lacking = this.lacking(versions);
    // A package manager knows which containerd a Docker can live with. A folder would overwrite it unasked.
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

  private sourceOf(remote: RemoteHost, facts: HostFacts, name: string): HostPackages {
    const option = (["skip", "folder"] as const).find((key) => this.args.install?.[key]);
    const packages = this.packagesOf(remote, facts);
    if (packages && !option) return packages;
    const reason = option ? `With install.${option}, no package is installed` : "It has no apt or dnf";
    throw new NotInstallable(`${reason}. Install ${name} on the host or in setup.preInstall.`);
  }

  private packagesOf(remote: RemoteHost, facts: HostFacts): HostPackages | undefined {
    const manager = findPackageManager(facts);
    return manager && new HostPackages(this.args, remote, facts, manager);
  }

  /** An upgrade installs in several steps what was chosen once. */
  private async select(packages: HostPackages, { address }: RemoteHost, { versions }: HostFacts): Promise<Selection> {
    const selection = this.selections.get(address) ?? (await packages.select(this.versionsOf(this.lacking(versions))));
    this.selections.set(address, selection);
    return selection;
  }

  private lacking(versions: Versions, parts: readonly Part[] = PARTS): Part[] {
    return parts.filter((part) => !matchesVersion(versions[part], this.wanted[part]));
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
