import { durationInMs } from "../../common/duration";
import { FleetError, messageOf } from "../../common/errors";
import { quote } from "../../common/text";
import { qualifiedName, SECRET, type Secret, secretText } from "../../clients/kubernetes/objects";
import { type SharedBastion, shareBastion } from "../../clients/ssh/bastions";
import { HostKeyChanged, type SshServer } from "../../clients/ssh/dial";
import { KnownHosts, knownHostsName, readPersonalKnownHosts } from "../../clients/ssh/known-hosts";
import type { SshLogin } from "../../clients/ssh/login";
import { SshSession } from "../../clients/ssh/session";
import type { PoolReadContext } from "./context";
import { addressOf } from "./addresses";
import { hostsOf } from "./hosts";
import { RemoteHost } from "./remote-host";
import type { PoolMembership, SshRoute } from "./schema";

const CONNECT_TIMEOUT = "20s";

/** `echo` and editors end a value with a newline that is no part of it. */
const trimLineEnd = (text: string | undefined): string | undefined => text?.replace(/^\ufeff|\r?\n$/g, "");

/** Reads Alauda's credential Secret, and the `ssh-auth` and `basic-auth` types. */
export function loginFromSecret(secret: Secret): SshLogin {
  const value = (...keys: string[]): string | undefined =>
    keys.map((key) => trimLineEnd(secretText(secret, key))).find(Boolean);
  return {
    username: value("username")?.trim() ?? "root",
    password: value("password"),
    privateKey: value("privateKey", "ssh-privatekey"),
    passphrase: value("passphrase"),
    publicKey: value("publicKey"),
    sudoPassword: value("sudoPassword"),
  };
}

type SshLogins = Record<string, SshLogin> | undefined;
type LoginSources = Pick<PoolReadContext, "request" | "secrets">;

export function loginIn(logins: SshLogins, name: string): SshLogin | undefined {
  const login = logins && Object.hasOwn(logins, name) ? logins[name] : undefined;
  if (!login) return undefined;
  const { password, passphrase, sudoPassword } = login;
  return {
    ...login,
    password: trimLineEnd(password),
    passphrase: trimLineEnd(passphrase),
    sudoPassword: trimLineEnd(sudoPassword),
  };
}

function keptLogins({ secrets, request }: LoginSources): SshLogins {
  return { ...(JSON.parse(secrets.logins ?? "{}") as SshLogins), ...request.prior?.args.credentials };
}

/** A host and its login usually leave the program together, and the login is needed until the host has really gone. */
export function keepLogins(context: LoginSources, { hosts, leaving }: PoolMembership): void {
  const isNeeded = (name: string): boolean =>
    !loginIn(context.request.args.credentials, name) &&
    Object.values({ ...leaving, ...hosts }).some((member) => member.credential === name);
  const needed = Object.entries(keptLogins(context) ?? {}).filter(([name]) => isNeeded(name));
  if (needed.length > 0) context.secrets.logins = JSON.stringify(Object.fromEntries(needed));
  else delete context.secrets.logins;
}

function getOrMake<T>(cache: Map<string, T>, key: string, make: () => T): T {
  const value = cache.get(key) ?? make();
  cache.set(key, value);
  return value;
}

/** One operation's connections: one to each host, and a share in the bastion's. A failure is kept too, so no login is tried twice. */
export class SshConnections {
  private readonly logins = new Map<string, Promise<SshLogin>>();
  private readonly sessions = new Map<string, Promise<SshSession>>();
  private readonly pinned?: KnownHosts;
  private personal?: Promise<KnownHosts>;
  private bastion?: Promise<SshSession | undefined>;
  private share?: SharedBastion;

  constructor(
    private readonly context: PoolReadContext,
    private readonly membership: PoolMembership,
  ) {
    const text = context.request.args.ssh?.knownHosts;
    this.pinned = text === undefined ? undefined : new KnownHosts(text);
  }

  async open(address: string, route: SshRoute, timeoutMs: number = this.timeoutMs): Promise<RemoteHost> {
    const { request, deadline, log, redactor } = this.context;
    const { args } = request;
    // ssh.knownHosts lists only the spec's hosts. One that is leaving, or another pool's master, goes by its kept key.
    const mustBePinned = this.pinned && hostsOf(args).some((host) => addressOf(host) === address);
    const hostKey = mustBePinned ? undefined : route.hostKey;
    const session = await getOrMake(this.sessions, address, async () => {
      const bastion = await (this.bastion ??= this.openBastion());
      return SshSession.open(await this.resolve({ ...route, hostKey }), timeoutMs, bastion);
    });
    return new RemoteHost(address, session, {
      deadline,
      redactor,
      env: args.setup?.env,
      progress: (message) => log.progress(message),
    });
  }

  async close(): Promise<void> {
    for (const opened of await Promise.allSettled(this.sessions.values())) {
      if (opened.status === "fulfilled") opened.value.close();
    }
    await this.share?.release();
  }

  /** How long a login may take. */
  get timeoutMs(): number {
    const { request, deadline } = this.context;
    return Math.min(durationInMs(request.args.ssh?.connectTimeout ?? CONNECT_TIMEOUT) ?? 0, deadline.remainingMs) || 1;
  }

  private async openBastion(): Promise<SshSession | undefined> {
    const bastion = this.context.request.args.ssh?.bastion;
    if (!bastion) return undefined;
    const { host, port, credentialRef } = bastion;
    const name = knownHostsName(host, port);
    const hostKey = this.pinned ? undefined : this.membership.bastionKeys?.[name];
    try {
      const server = await this.resolve({ dial: host, port, credential: credentialRef.name, hostKey });
      this.share = shareBastion(server, this.timeoutMs);
      const session = await this.share.session;
      this.membership.bastionKeys = { ...this.membership.bastionKeys, [name]: session.hostKey };
      return session;
    } catch (error) {
      throw error instanceof HostKeyChanged
        ? error
        : new FleetError(`ssh.bastion: ${messageOf(error)}`, { cause: error });
    }
  }

  private async resolve({ dial: host, port, credential, hostKey }: SshRoute): Promise<SshServer> {
    const { pinned } = this;
    const personal = pinned ? undefined : await (this.personal ??= readPersonalKnownHosts());
    const login = await getOrMake(this.logins, credential, () => this.login(credential));
    return { host, port, login, pinned, personal, recorded: hostKey };
  }

  private async login(name: string): Promise<SshLogin> {
    const { context } = this;
    const ref = { name, namespace: context.request.args.metadata.namespace };
    const given = loginIn(context.request.args.credentials, name);
    const secret =
      given || context.request.store !== "cluster" ? undefined : await context.kube.get<Secret>(SECRET, ref);
    const login = secret ? loginFromSecret(secret) : (given ?? loginIn(keptLogins(context), name));
    if (!login) {
      throw new FleetError(
        `There is no Secret ${qualifiedName(ref)}, and credentials lacks ${quote(name)}. Add one of them.`,
      );
    }
    const { username: _, publicKey: __, ...secrets } = login;
    for (const text of Object.values(secrets)) if (text) context.redactor.add(text);
    return login;
  }
}
