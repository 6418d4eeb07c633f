// Reads what firewalld and ufw list. A port counts as closed only if no rule could open it for anyone.

export interface FirewallFacts {
  /** The default zone's name, then `firewall-cmd --list-all-zones`. Empty unless firewalld runs. */
  firewalld: string;
  /** `ufw status verbose`. */
  ufw: string;
}

export interface ClosedPorts {
  firewall: "firewalld" | "ufw";
  ports: number[];
  /** Opens them. */
  command: string;
}

/** The stock services that are likely in a zone. Any other may be an administrator's own, with any ports. */
const SERVICE_PORTS: Record<string, number[]> = {
  ...Object.fromEntries(
    ["ssh", "cockpit", "dhcpv6-client", "mdns", "samba-client", "http", "https"].map((name) => [name, []]),
  ),
  kubelet: [10250],
  "kube-worker": [10250],
  "kube-apiserver": [6443],
  "etcd-client": [2379],
  "etcd-server": [2380],
};

/** `ports` is like `10250/tcp`, `2379-2380/tcp` or `80,2379:2380`. */
function covers(ports: string, port: number): boolean {
  const [list = "", protocol = "tcp"] = ports.split("/");
  const ranges = list.split(",").map((range) => range.split(/[-:]/).map(Number));
  return protocol === "tcp" && ranges.some(([from = 0, to = from]) => from <= port && port <= to);
}

function isOpenInZone(zone: string, port: number): boolean {
  const opensPort = (service: string): boolean => SERVICE_PORTS[service]?.includes(port) ?? true;
  const richRules = zone.match(/^\s*rule .* accept\b.*/gm) ?? [];
  return (
    listedIn(zone, "target").includes("ACCEPT") ||
    listedIn(zone, "protocols").includes("tcp") ||
    listedIn(zone, "ports").some((ports) => covers(ports, port)) ||
    listedIn(zone, "services").some(opensPort) ||
    richRules.some((rule) => {
      const [, ports, protocol] = / port port="(.+?)" protocol="(\w+)"/.exec(rule) ?? [];
      const [, service = ""] = / service name="(.+?)"/.exec(rule) ?? [];
      return ports ? covers(`${ports}/${protocol}`, port) : opensPort(service);
    })
  );
}

function listedIn(zone: string, key: string): string[] {
  return new RegExp(`^ *${key}: (.+)`, "m").exec(zone)?.[1]?.trim().split(" ") ?? [];
}

/** Traffic is judged by a zone that lists its source, or else by its interface's zone, or else by the default one. */
function findZones(listing: string, device: string): { name: string; applying: string[] } | undefined {
  const [defaultZone, ...zones] = listing.split(/\n(?=\S)/);
  const nameOf = (zone: string): string => zone.split(/\s/, 1)[0] ?? "";
  const own =
    zones.find((zone) => listedIn(zone, "interfaces").includes(device)) ??
    zones.find((zone) => nameOf(zone) === defaultZone);
  if (!own) return undefined;
  const applying = [own, ...zones.filter((zone) => listedIn(zone, "sources").some(Boolean))];
  return { name: nameOf(own), applying };
}

function findClosedInFirewalld(listing: string, device: string, wanted: number[]): ClosedPorts | undefined {
  const zones = findZones(listing, device);
  if (!zones) return undefined;
  const ports = wanted.filter((port) => !zones.applying.some((zone) => isOpenInZone(zone, port)));
  const additions = ports.map((port) => `--add-port=${port}/tcp`).join(" ");
  const command = `firewall-cmd --permanent --zone=${zones.name} ${additions} && firewall-cmd --reload`;
  return { firewall: "firewalld", ports, command };
}

function findClosedInUfw(status: string, wanted: number[]): ClosedPorts | undefined {
  if (!/^Default: (deny|reject) \(incoming\)/m.test(status)) return undefined;
  // A rule with no port, such as "Anywhere on eth0", opens them all.
  const opened = (status.match(/^.*?(?= +(ALLOW|LIMIT) IN )/gm) ?? []).map(
    (destination) => /(?<=^| )\d[\d,:]*(\/(tcp|udp))?(?= |$)/.exec(destination)?.[0],
  );
  const ports = wanted.filter((port) => !opened.some((rule) => rule === undefined || covers(rule, port)));
  return { firewall: "ufw", ports, command: `ufw allow ${ports.join()}/tcp` };
}

/** `device` is the interface that has the Node's address. */
export function findClosedPorts({ firewalld, ufw }: FirewallFacts, device: string, wanted: number[]): ClosedPorts[] {
  return [findClosedInFirewalld(firewalld, device, wanted), findClosedInUfw(ufw, wanted)].flatMap((closed) =>
    closed?.ports.length ? closed : [],
  );
}

function isVrrpOpenInZone(zone: string): boolean {
  const opensAll = (rule: string): boolean => !/ (port|service|protocol|icmp-type) /.test(rule);
  return (
    listedIn(zone, "target").includes("ACCEPT") ||
    [...listedIn(zone, "protocols"), ...listedIn(zone, "services")].some((name) =>
      /vrrp|keepalived|^112$/.test(name),
    ) ||
    (zone.match(/^\s*rule .*\baccept\b.*/gm) ?? []).some((rule) => /value="(vrrp|112)"/.test(rule) || opensAll(rule))
  );
}

/** VRRP is IP protocol 112, and has no port. In ufw only a rule without one lets it in. */
export function findClosedVrrp({ firewalld, ufw }: FirewallFacts, device: string): Omit<ClosedPorts, "ports">[] {
  const zones = findZones(firewalld, device);
  const closed: Omit<ClosedPorts, "ports">[] = [];
  if (zones && !zones.applying.some(isVrrpOpenInZone)) {
    const command = `firewall-cmd --permanent --zone=${zones.name} --add-protocol=vrrp && firewall-cmd --reload`;
    closed.push({ firewall: "firewalld", command });
  }
  if (findClosedInUfw(ufw, [0])?.ports.length)
    closed.push({ firewall: "ufw", command: "ufw allow from MASTERS_SUBNET" });
  return closed;
}
