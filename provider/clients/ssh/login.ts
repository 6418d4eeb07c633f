import { type AnyAuthMethod, BaseAgent, createAgent, type ParsedKey, utils } from "ssh2";
import { FleetError } from "../../common/errors";
import { listOf, quote } from "../../common/text";
import { readPrivateKey } from "./private-key";

/** With neither a password nor a key, the SSH agent is asked. */
export interface SshLogin {
  username: string;
  password?: string;
  privateKey?: string;
  passphrase?: string;
  /** The one key of the agent's to offer. */
  publicKey?: string;
  /** Defaults to `password`. */
  sudoPassword?: string;
}

/** Unlocking a key is slow by design, and one login serves many hosts. */
const keys = new WeakMap<SshLogin, ParsedKey | undefined>();

function readPublicKey(text: string): ParsedKey {
  if (/^(sk-|\S+-cert-v01@)/.test(text.trim())) {
    throw new FleetError(
      "It is a certificate or a hardware key, which ssh can use and this package cannot. Give a plain key.",
    );
  }
  const key = utils.parseKey(text);
  if (key instanceof Error)
    throw new FleetError('The public key cannot be read. Give one line of what "ssh-add -L" prints.');
  return key;
}

/** The private key, or else the public one that picks the agent's. Throws if it cannot be used. */
export function readKeyOf(login: SshLogin): ParsedKey | undefined {
  const { privateKey, passphrase, publicKey } = login;
  if (keys.has(login)) return keys.get(login);
  const key = privateKey ? readPrivateKey(privateKey, passphrase) : publicKey ? readPublicKey(publicKey) : undefined;
  keys.set(login, key);
  return key;
}

/** An agent that lists one key, whatever else it holds. */
class OneKeyAgent extends BaseAgent<ParsedKey> {
  override readonly sign: BaseAgent<ParsedKey>["sign"];

  constructor(
    socket: string,
    private readonly key: ParsedKey,
  ) {
    super();
    const agent = createAgent(socket);
    this.sign = agent.sign.bind(agent);
  }

  override getIdentities(callback: (error: undefined, keys: ParsedKey[]) => void): void {
    callback(undefined, [this.key]);
  }
}

/** The ways to log in, in the order to try them. */
export function authMethods(login: SshLogin, agent: string | undefined): AnyAuthMethod[] {
  const { username, password, privateKey } = login;
  const key = readKeyOf(login);
  const methods: AnyAuthMethod[] = [];
  if (key && privateKey) methods.push({ type: "publickey", username, key });
  else if (key && agent) methods.push({ type: "agent", username, agent: new OneKeyAgent(agent, key) });
  if (password) methods.push({ type: "password", username, password });
  if (methods.length > 0) return methods;
  if (agent) return [{ type: "agent", username, agent }];
  throw new FleetError('There is no password, no private key and no SSH agent. Give "password" or "privateKey".');
}

/** `tooManyKeys`: the server hung up before every key was tried. */
export function describeRefusedLogin(host: string, login: SshLogin, tooManyKeys: boolean): string {
  const { username, privateKey, publicKey, password } = login;
  const tried = listOf(
    [privateKey ? "private key" : publicKey && "public key", password && "password"].flatMap((name) => name || []),
  );
  if (tried) return `${host} refuses the ${tried} of ${quote(username)}. Correct the credentials.`;
  const refusal = `${host} refuses the SSH agent's keys of ${quote(username)}`;
  return tooManyKeys
    ? `${refusal}, and hung up before all were tried. Pick one with "publicKey" in the credentials.`
    : `${refusal}. Unlike ssh, this package cannot offer certificates or hardware keys. Add a plain key to the agent, or give "privateKey".`;
}

/** Many servers take a password only as the answer to a prompt. It is sent one way or the other, never both. */
export function adaptToOffered(method: AnyAuthMethod, offered: readonly string[]): AnyAuthMethod {
  if (method.type !== "password" || offered.includes("password")) return method;
  return {
    type: "keyboard-interactive",
    username: method.username,
    prompt: (_name, _instructions, _language, prompts, finish) => finish(prompts.map(() => method.password)),
  };
}
