import fc from "fast-check";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AgentProtocol, utils } from "ssh2";
import { Deadline } from "../../../provider/common/wait";
import { Redactor } from "../../../provider/framework/redactor";
import { RemoteHost } from "../../../provider/resources/machine-pool/remote-host";
import { shareBastion } from "../../../provider/clients/ssh/bastions";
import { HostKeyChanged, HostUnreachable } from "../../../provider/clients/ssh/dial";
import { findBadKnownHostsLine, KnownHosts } from "../../../provider/clients/ssh/known-hosts";
import { SshSession } from "../../../provider/clients/ssh/session";
import { keyPair, startServer } from "./server";

const timeoutMs = 30_000;
const folder = mkdtempSync(join(tmpdir(), "ssh-"));
const cleanUp = [];
afterEach(() => Promise.all(cleanUp.splice(0).map((step) => step())));
afterAll(() => rmSync(folder, { recursive: true }));

async function serve(options?) {
  const server = await startServer(options);
  cleanUp.push(server.stop);
  return server;
}

const fingerprint = (key) => new KnownHosts(`h ${key.public}`).keysOf("h", 22)[0];

/** Unless `known` says otherwise, the server's first key is known from an earlier deployment. */
async function open({ host, port, hostKeys }, login: any = { password: "right" }, known?, bastion?) {
  const server = {
    host,
    port,
    login: { username: "root", ...login },
    ...(known ?? { recorded: fingerprint(hostKeys[0]) }),
  };
  const session = await SshSession.open(server, timeoutMs, bastion);
  cleanUp.push(() => session.close());
  return session;
}

describe("commands", () => {
  it("passes any text as data, and none of it in the command line", async () => {
    const server = await serve();
    const session = await open(server);
    const nasty = ["$(id)", "`id`", "'; id; '", "a\\nb\\c\\0101", "\n.\n", "end\n\n", " %s ü ", "-n", ""];
    const random = fc.sample(fc.string({ unit: "binary" }), { seed: 7, numRuns: 40 });
    const values = [...nasty, ...random].map((value) => value.replaceAll("\0", ""));
    const env = Object.fromEntries(values.map((value, index) => [`v${index}`, value]));
    const script = `printf '%s\\0' ${values.map((_, index) => `"$v${index}"`).join(" ")}; echo oops >&2; exit 3`;

    const result = await session.run({ script, env, timeoutMs });

    expect(result).toEqual({ code: 3, stdout: `${values.join("\0")}\0`, stderr: "oops\n" });
    expect(server.seen.commands.join()).not.toContain("$(id)");
  });

  it("pipes more from one host to another than a result holds", async () => {
    const operation = { deadline: new Deadline(timeoutMs), redactor: new Redactor(), progress: () => undefined };
    const remote = async () => new RemoteHost("host", await open(await serve()), operation);
    const [sender, receiver] = [await remote(), await remote()];
    const files = { from: join(folder, "from"), to: join(folder, "to") };
    writeFileSync(files.from, randomBytes(5_000_000));

    await sender.pipe('base64 <"$in_from"', receiver, 'base64 -d >"$in_to"', files);

    expect(readFileSync(files.to).equals(readFileSync(files.from))).toBe(true);
    await expect(sender.pipe('base64 <"$in_from"', receiver, "echo full >&2; exit 1", files)).rejects.toThrow("full");
  });

  it("bounds a command, and notices a lost connection", async () => {
    const server = await serve();
    const session = await open(server);
    const script = "exec sleep 5";
    await expect(session.run({ script, timeoutMs: 50 })).rejects.toThrow("Timed out after 50ms");
    const running = session.run({ script, timeoutMs });
    server.dropClients();
    await expect(running).rejects.toThrow(HostUnreachable);
    await expect(session.run({ script, timeoutMs })).rejects.toThrow("was lost");
  });
});

describe("sudo", () => {
  const key = keyPair();
  const attempts = join(folder, "attempts");
  const asking = `while printf %s "$4" >&2; read -r p || exit 1; echo "$p" >> ${attempts}; [ "$p" != right ]; do :; done`;
  async function runWith(sudo, login, known?) {
    writeFileSync(attempts, "");
    writeFileSync(join(folder, "sudo"), `#!/bin/sh\n${sudo}\nshift 4; exec "$@"\n`, { mode: 0o755 });
    const server = await serve({
      methods: ["publickey"],
      userKey: key.public,
      env: { PATH: `${folder}:${process.env.PATH}` },
    });
    const session = await open(
      server,
      { username: "ops", privateKey: key.private, password: "right", ...login },
      known,
    );
    return (await session.run({ script: "cat; echo done", timeoutMs })).stdout;
  }

  it("answers a prompt, and sends no password where there is none", async () => {
    expect(await runWith(asking, {})).toBe("done\n");
    expect(await runWith("", {})).toBe("done\n");
  });

  it("tries a wrong password once", async () => {
    await expect(runWith(asking, { sudoPassword: "wrong" })).rejects.toThrow('sudo refuses the password of "ops"');
    expect(readFileSync(attempts, "utf8")).toBe("wrong\n");
  });

  it("gets no password on a host whose key is seen for the first time", async () => {
    await expect(runWith(asking, {}, {})).rejects.toThrow("seen for the first time");
    expect(readFileSync(attempts, "utf8")).toBe("");
    expect(await runWith("", {}, {})).toBe("done\n");
  });

  it("says why a user is not let through", async () => {
    await expect(runWith("echo not in sudoers >&2; exit 1", {})).rejects.toThrow("as root (not in sudoers)");
    await expect(runWith("echo sorry, you must have a tty to run sudo >&2; exit 1", {})).rejects.toThrow("!requiretty");
  });
});

describe("login", () => {
  it.each([[["password", "keyboard-interactive"]], [["keyboard-interactive"]]])(
    "sends a password once to a server that offers %j",
    async (methods) => {
      const server = await serve({ methods });
      await expect(open(server, { password: "wrong" })).rejects.toThrow('refuses the password of "root"');
      await open(server);
      expect(server.seen.passwords).toEqual(["wrong", "right"]);
    },
  );

  it("reads a key however it was saved", async () => {
    const key = keyPair();
    const server = await serve({ methods: ["publickey"], userKey: key.public });
    const text = key.private;
    for (const privateKey of [text.trim(), `\ufeff${text.replaceAll("\n", "\r\n")}`, text.replace(/^/gm, "  ")]) {
      await expect(open(server, { privateKey })).resolves.toBeInstanceOf(SshSession);
    }
    await expect(open(server, { privateKey: key.public })).rejects.toThrow("holds a public key");
    await expect(open(server, { privateKey: "~/.ssh/id" })).rejects.toThrow("cannot be read");
  });

  it("unlocks a key with its passphrase", async () => {
    const key = keyPair("ed25519", { passphrase: "open", cipher: "aes256-ctr", rounds: 1 });
    const server = await serve({ methods: ["publickey"], userKey: key.public });
    await open(server, { privateKey: key.private, passphrase: "open" });
    await expect(open(server, { privateKey: key.private })).rejects.toThrow("passphrase is missing");
    await expect(open(server, { privateKey: key.private, passphrase: "x" })).rejects.toThrow("passphrase is wrong");
  });

  it("asks the agent when it has nothing else", async () => {
    const pair = keyPair();
    const key: any = utils.parseKey(pair.private);
    const agent = createServer((socket) => {
      const protocol = new AgentProtocol(false);
      protocol.on("identities", (request) => protocol.getIdentitiesReply(request, [key]));
      protocol.on("sign", (request, _key, data) => protocol.signReply(request, key.sign(data)));
      socket.pipe(protocol).pipe(socket);
    }).listen(join(folder, "agent"));
    cleanUp.push(() => agent.close());
    const server = await serve({ methods: ["publickey"], userKey: pair.public });

    delete process.env.SSH_AUTH_SOCK;
    await expect(open(server, {})).rejects.toThrow("no SSH agent");
    process.env.SSH_AUTH_SOCK = join(folder, "agent");
    await expect(open(server, {})).resolves.toBeInstanceOf(SshSession);
    await expect(open(server, { publicKey: pair.public })).resolves.toBeInstanceOf(SshSession);
    await expect(open(server, { publicKey: keyPair().public })).rejects.toThrow("refuses the public key");
  });

  it("gives up on a server that never speaks", async () => {
    const silent = createServer((socket) => socket.resume());
    await new Promise<void>((resolve) => silent.listen(0, "127.0.0.1", resolve));
    cleanUp.push(() => silent.close());
    const server = { host: "127.0.0.1", port: (silent.address() as any).port };
    const opening = SshSession.open({ ...server, login: { username: "root", password: "x" } }, 50);
    await expect(opening).rejects.toThrow("no answer within 50ms");
  });

  it("reaches hosts through one connection to a bastion", async () => {
    const [bastion, first, second] = [await serve(), await serve(), await serve()];
    const through = await open(bastion);
    for (const host of [first, second]) {
      const session = await open(host, undefined, undefined, through);
      expect((await session.run({ script: "echo hi", timeoutMs })).stdout).toBe("hi\n");
    }
    await second.stop();
    const stopped = { host: second.host, port: second.port, login: { username: "root", password: "right" } };
    await expect(SshSession.open(stopped, 1000, through)).rejects.toThrow("through the bastion");
    expect(bastion.seen).toMatchObject({ connections: 1, commands: [] });
  });

  it.each([false, true])("dials a closed port until it opens (through a bastion: %s)", async (jumps) => {
    const through = jumps ? await open(await serve()) : undefined;
    const down = await serve();
    await down.stop();
    const opening = open(down, undefined, undefined, through);
    await new Promise((resolve) => setTimeout(resolve, 400));
    const up = await serve({ port: down.port, hostKeys: down.hostKeys });
    await opening;
    expect(up.seen.passwords).toEqual(["right"]);
  });

  it("dials again after a server hangs up before the login, and says so when the time is up", async () => {
    let dials = 0;
    const rude = createServer((socket) => (dials++, socket.resume().end()));
    await new Promise<void>((resolve) => rude.listen(0, "127.0.0.1", resolve));
    cleanUp.push(() => rude.close());
    const server = {
      host: "127.0.0.1",
      port: (rude.address() as any).port,
      login: { username: "root", password: "x" },
    };
    await expect(SshSession.open(server, 2000)).rejects.toThrow(HostUnreachable);
    expect(dials).toBeGreaterThan(1);
  });

  it("logs in anew after a reboot, also of the bastion, and only to the key that it saw first", async () => {
    const user = keyPair();
    const [login, options] = [{ privateKey: user.private }, { userKey: user.public, methods: ["publickey"] }];
    const [jump, first] = [await serve(), await serve(options)];
    const bastion = await open(jump);
    const session = await open(first, login, {}, bastion);
    await new Promise<void>((resolve) => (session.onLoss(resolve), jump.dropClients()));
    await session.redial(timeoutMs);
    expect((await session.run({ script: "echo hi", timeoutMs })).stdout).toBe("hi\n");
    expect([session.isLost, jump.seen.connections, first.seen.connections]).toEqual([false, 2, 2]);

    await first.stop();
    await serve({ ...options, port: first.port });
    await expect(session.redial(timeoutMs)).rejects.toThrow(HostKeyChanged);
  });

  it("shares a bastion among those who would log in alike, until the last lets go or it is lost", async () => {
    const { host, port, hostKeys, seen, dropClients } = await serve();
    const share = (password = "right", recorded = fingerprint(hostKeys[0])) =>
      shareBastion({ host, port, recorded, login: { username: "root", password } }, timeoutMs);
    const shares = Array.from({ length: 24 }, () => share());
    const [session] = await Promise.all(shares.map((each) => each.session));
    expect(seen.connections).toBe(1);
    await expect(share("wrong").session).rejects.toThrow("refuses the password");
    await expect(share("right", fingerprint(keyPair())).session).rejects.toThrow(HostKeyChanged);

    await Promise.all(shares.slice(1).map((each) => each.release()));
    expect((await session.run({ script: "echo hi", timeoutMs })).stdout).toBe("hi\n");
    await new Promise<void>((resolve) => (session.onLoss(resolve), dropClients()));
    const later = share();
    const anew = await later.session;
    await shares[0].release();
    expect((await anew.run({ script: "echo hi", timeoutMs })).stdout).toBe("hi\n");
    await new Promise<void>((resolve) => (anew.onLoss(resolve), later.release()));
  });
});

describe("host keys", () => {
  const [ed25519, ecdsa] = [keyPair(), keyPair("ecdsa", { bits: 256 })];

  const [other, user] = [keyPair(), keyPair()];
  const file = (...lines: string[]) => new KnownHosts(lines.join("\n"));
  const line = (key) => `* ${key.public}`;

  it.each<[string, any]>([
    ["has changed", { recorded: fingerprint(other) }],
    ["has changed", { pinned: file(line(ecdsa)), recorded: fingerprint(ed25519) }],
    ["is revoked in ssh.knownHosts", { pinned: file(line(ed25519), `@revoked ${line(ed25519)}`) }],
    ["is revoked in ~/.ssh/known_hosts", { personal: file(`@revoked ${line(ed25519)}`) }],
    ["ssh.knownHosts has no key for", { pinned: file(`elsewhere ${ed25519.public}`) }],
    ["ssh.knownHosts has no key for", { pinned: file() }],
    ["Host certificates are not supported", { pinned: file(`@cert-authority ${line(ed25519)}`) }],
    ["but ~/.ssh/known_hosts has", { personal: file(line(other)) }],
    ["but ~/.ssh/known_hosts has", { personal: file(line(ecdsa)) }],
    ["but ~/.ssh/known_hosts has", { personal: file(line(other)), recorded: fingerprint(ed25519) }],
  ])("refuses a login of any kind: %s (%#)", async (message, known) => {
    const server = await serve({ hostKeys: [ed25519], methods: ["publickey", "password"], userKey: user.public });
    const error = await open(server, { privateKey: user.private, password: "right" }, known).catch((error) => error);
    expect([error instanceof HostKeyChanged, error.message]).toEqual([true, expect.stringContaining(message)]);
    expect(server.seen.passwords).toEqual([]);
  });

  it.each<[string, any]>([
    ["is pinned in place of the recorded one", { pinned: file(line(ed25519)), recorded: fingerprint(other) }],
    ["the user's own file has", { personal: file(line(ed25519)) }],
    ["is recorded, where ssh chose another type", { personal: file(line(ecdsa)), recorded: fingerprint(ed25519) }],
  ])("sends a password to a key that %s", async (_, known) => {
    const server = await serve({ hostKeys: [ed25519] });
    await open(server, undefined, known);
    expect(server.seen.passwords).toEqual(["right"]);
  });

  it.each(["password", "keyboard-interactive"])(
    "learns a new key for a key login, and never for %s",
    async (method) => {
      const server = await serve({ hostKeys: [ed25519], methods: ["publickey", method], userKey: user.public });
      expect((await open(server, { privateKey: user.private }, {})).hostKey).toBe(fingerprint(ed25519));
      for (const login of [{ password: "right" }, { privateKey: other.private, password: "right" }]) {
        await expect(open(server, login, {})).rejects.toThrow(`: [127.0.0.1]:${server.port} ${ed25519.public}`);
      }
      expect(server.seen.passwords).toEqual([]);
    },
  );

  it("asks for the type of key that it knows", async () => {
    const server = await serve({ hostKeys: [ed25519, ecdsa] });
    for (const known of [
      { recorded: fingerprint(ecdsa) },
      { pinned: file(line(ecdsa)) },
      { personal: file(line(ecdsa)) },
    ]) {
      expect((await open(server, undefined, known)).hostKey).toBe(fingerprint(ecdsa));
    }
  });

  it("reads known_hosts with patterns, ports, hashes, comments and CRLF", () => {
    const salt = "0123456789abcdefghij";
    const hash = execFileSync("openssl", ["dgst", "-sha1", "-binary", "-hmac", salt], { input: "hidden" });
    const lines = ["\ufeff# pins", "", `10.0.*,!10.0.0.9 ${ecdsa.public} rack a`, `[a.test]:2222\t${ed25519.public}`];
    const text = [
      ...lines,
      `|1|${btoa(salt)}|${hash.toString("base64")} ${ecdsa.public}`,
      `@revoked * ${ed25519.public}`,
    ];
    const known = new KnownHosts(text.join("\r\n"));
    const keys = (host, port = 22) => known.keysOf(host, port);

    expect([keys("10.0.0.1"), keys("hidden")]).toEqual([[fingerprint(ecdsa)], [fingerprint(ecdsa)]]);
    expect(keys("A.test", 2222)).toEqual([fingerprint(ed25519)]);
    expect([keys("10.0.0.9"), keys("1000.0.0.1"), keys("a.test")]).toEqual([[], [], []]);
    expect(known.revoked).toEqual([fingerprint(ed25519)]);
    expect([findBadKnownHostsLine(text.join("\n")), findBadKnownHostsLine(`#\n${ecdsa.public}`)]).toEqual([
      undefined,
      2,
    ]);
    expect(findBadKnownHostsLine(`@revoke * ${ecdsa.public}`)).toBe(1);
  });
});
