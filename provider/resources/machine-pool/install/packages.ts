import { FleetError } from "../../../common/errors";
import { listOf } from "../../../common/text";
import { type HostFacts, type Part, PARTS, type Versions } from "../preflight/facts";
import { type HostScript, indent, type RemoteHost } from "../remote-host";
import type { PoolArgs } from "../schema";
import { AWAIT_CLOUD_INIT } from "../steps/setup-scripts";
import { apt } from "./apt";
import { dnf } from "./dnf";
import {
  chooseOffer,
  CONTAINERD_PACKAGES,
  explainMissingOffer,
  findOtherSoftware,
  type Listing,
  listOffersOf,
  newestFirst,
  parseListing,
} from "./offers";
import type { PackageManager } from "./package-manager";
import { dockerRepository, kubernetesRepository, REMOVE_REPOSITORIES, type Repository } from "./repositories";
import { BEGIN_INSTALL, END_INSTALL } from "./unfinished";

const NAMES = [...CONTAINERD_PACKAGES, "kubeadm", "kubelet"].join(" ");
const FAILED = "@failed";

/** gpgv goes by the first copy of a key that it finds, so the newest comes first. */
const PRINT_KEYS = `
print_keys() {
  if [ -n "$in_key" ]; then printf '%s\\n' "$in_key"; return; fi
  folder=$(mktemp -d) first=
  for url in $in_key_urls; do
    rm -f "$folder/key"
    said=$(download "$url" "$folder/key" 2>&1) && grep -q 'BEGIN PGP PUBLIC KEY' "$folder/key" || break
    last=$(cat "$folder/key")
    first=\${first:-$last}
  done
  rm -r "$folder"
  [ -n "$first" ] || { printf '%s\\n' "$said" "No signing key could be fetched from $url." >&2; exit 1; }
  [ "$last" = "$first" ] || printf '%s\\n' "$last"
  printf '%s\\n' "$first"
}`;

export function findPackageManager({ tools, distribution }: HostFacts): PackageManager | undefined {
  const hasApt = tools.includes("apt-get");
  if (tools.includes("dnf") && !(hasApt && distribution.family.includes("debian"))) return dnf;
  return hasApt ? apt : undefined;
}

/** The packages that bring a host to the wanted versions. */
export interface Selection {
  packages: Partial<Record<Part, string>>;
  /** The other packaging of containerd has to go. */
  displaces: boolean;
}

/** A version that is not to be had, or only at the cost of other software. */
export class NotInstallable extends FleetError {}

/** The packages of one host. */
export class HostPackages {
  constructor(
    private readonly args: PoolArgs,
    private readonly remote: RemoteHost,
    private readonly facts: HostFacts,
    private readonly manager: PackageManager,
  ) {}

  /** Throws `NotInstallable` if that can be told without adding a repository. Only the package lists may change. */
  async checkContainerd(containerd: string): Promise<void> {
    if (this.args.install?.containerdFrom === "docker") return;
    const cached = await this.list({ refresh: false });
    const isOffered = chooseOffer(this.args, "containerd", containerd, cached);
    const listing = isOffered ? cached : await this.list({ refresh: true });
    if (!this.needsDockerRepository(listing)) await this.choose({ containerd }, listing);
  }

  /** Adds the repositories that `wanted` needs, and installs nothing. */
  async select(wanted: Versions): Promise<Selection> {
    const { args, manager, facts } = this;
    const docker = dockerRepository(args, manager.format, facts.distribution);
    if (wanted.kubeadm ?? wanted.kubelet) await this.add(kubernetesRepository(args, manager.format));
    if (wanted.containerd && args.install?.containerdFrom === "docker") await this.add(docker);
    let listing = await this.list({ refresh: true });
    if (wanted.containerd && this.needsDockerRepository(listing)) {
      await this.add(docker);
      listing = await this.list({ refresh: true });
    }
    return this.choose(wanted, listing).catch(async (error: unknown) => {
      // One that cannot be read would fail every update of the host's own.
      if (listing.errors.length > 0) await this.remote.change(this.step("repository", REMOVE_REPOSITORIES));
      throw error;
    });
  }

  async download({ packages, displaces }: Selection): Promise<void> {
    const inputs = { packages: Object.values(packages).join(" "), displace: displaces, download_only: true };
    await this.remote.change(this.step("download", this.manager.install), inputs);
  }

  async install({ packages, displaces }: Selection, parts: Part[]): Promise<void> {
    const { install, hold } = this.manager;
    await this.remote.change(this.step("install", BEGIN_INSTALL, install, hold, END_INSTALL), {
      ...Object.fromEntries(parts.map((part) => [part, true])),
      packages: parts.map((part) => packages[part]).join(" "),
      displace: displaces && parts.includes("containerd"),
      names: NAMES,
    });
  }

  /** The newest version of a package from the host's own repositories, as a word for `installExtra`. */
  async chooseExtra(name: string): Promise<string> {
    const { offers, errors } = await this.list({ refresh: true }, name);
    const [newest] = offers.sort(newestFirst);
    if (newest) return this.manager.formatOffer(newest);
    const unread = errors.length > 0 ? `\n${indent(errors.slice(0, 6).join("\n"))}` : "";
    throw new NotInstallable(`No repository has ${name}. Install it on the host or in setup.preInstall.${unread}`);
  }

  /** It removes nothing, and is not held, so the system's own updates cover it. */
  async installExtra(word: string): Promise<void> {
    await this.remote.change(this.step("install", this.manager.install), { packages: word });
  }

  async hold(): Promise<void> {
    await this.remote.change(this.step("hold", this.manager.hold), { names: NAMES });
  }

  /** RHEL and its rebuilds have no containerd. */
  private needsDockerRepository(listing: Listing): boolean {
    const { args, manager } = this;
    return manager === dnf && !args.install?.containerdFrom && listOffersOf(args, "containerd", listing).length === 0;
  }

  private async add({ keyUrls, ...repository }: Repository): Promise<void> {
    const step = this.step("repository", AWAIT_CLOUD_INIT, PRINT_KEYS, this.manager.addRepository);
    await this.remote.change(step, { ...repository, key_urls: keyUrls.join(" ") });
  }

  private async list({ refresh }: { refresh: boolean }, names: string = NAMES): Promise<Listing> {
    const step = this.step("list packages", refresh ? AWAIT_CLOUD_INIT : "", this.manager.listOffers);
    const listing = parseListing(await this.remote.query(step, { refresh, names }));
    return { ...listing, errors: listing.errors.map((error) => this.remote.redact(error)) };
  }

  private async choose(wanted: Versions, listing: Listing): Promise<Selection> {
    const { args, manager, remote } = this;
    const packages: Selection["packages"] = {};
    for (const part of PARTS) {
      const version = wanted[part];
      if (!version) continue;
      const offer = chooseOffer(args, part, version, listing);
      if (!offer) throw new NotInstallable(explainMissingOffer(args, part, version, listing));
      packages[part] = manager.formatOffer(offer);
    }
    const words = Object.values(packages).join(" ");
    const step = this.step("simulate", `(${manager.simulate}) 2>&1 || echo ${FAILED}`);
    const simulation = await remote.query(step, { packages: words });
    if (simulation.endsWith(`${FAILED}\n`)) {
      const end = simulation.split("\n").slice(-12, -2).join("\n");
      throw new NotInstallable(`The host cannot install ${words}:\n${indent(remote.redact(end))}`);
    }
    const displaced = manager.parseDisplaced(simulation);
    const others = findOtherSoftware(displaced);
    if (others.length === 0) return { packages, displaces: displaced.length > 0 };
    const { containerd } = this.facts.versions;
    throw new NotInstallable(
      `Installing ${words} would remove ${listOf(others)}. Set spec.cri.version and spec.version to versions that go ` +
        `with that software${containerd ? `, such as containerd ${containerd}` : ""}, or remove it yourself.`,
    );
  }

  private step(name: string, ...scripts: string[]): HostScript {
    return { name, minutes: 20, usesProxy: true, script: [this.manager.prelude, ...scripts].join("\n") };
  }
}
