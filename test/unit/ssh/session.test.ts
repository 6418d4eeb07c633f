import fc from "fast-check";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AgentProtocol, utils } from "ssh2";
import { HostKeyChanged, HostUnreachable } from "../../../provider/ssh/dial";
import { firstBadLine, KnownHosts } from "../../../provider/ssh/known-hosts";
import { Session } from "../../../provider/ssh/session";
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

async function open({ host, port }, login: any = { password: "right" }, more = {}, bastion?) {
  const server = { host, port, login: { username: "root", ...login }, trusted: [], ...more };
  const session = await Session.open(server, timeoutMs, bastion);
  cleanUp.push(() => session.close());
  return session;
}

const fingerprint = (key) => new KnownHosts(`h ${key.public}`).keysOf("h", 22)[0];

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
  const attempts = join(folder, "attempts");
  const asking = `while printf %s "$4" >&2; read -r p || exit 1; echo "$p" >> ${attempts}; [ "$p" != right ]; do :; done`;
  async function runWith(sudo, login) {
    writeFileSync(attempts, "");
    writeFileSync(join(folder, "sudo"), `#!/bin/sh\n${sudo}\nshift 4; exec "$@"\n`, { mode: 0o755 });
    const server = await serve({ env: { PATH: `${folder}:${process.env.PATH}` } });
    const session = await open(server, { username: "ops", password: "right", ...login });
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

  it("says why a user is not let through", async () => {
    await expect(runWith("echo not in sudoers >&2; exit 1", {})).rejects.toThrow("as root (not in sudoers)");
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
      await expect(open(server, { privateKey })).resolves.toBeInstanceOf(Session);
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
    await expect(open(server, {})).resolves.toBeInstanceOf(Session);
  });

  it("gives up on a server that never speaks", async () => {
    const silent = createServer((socket) => socket.resume());
    await new Promise<void>((resolve) => silent.listen(0, "127.0.0.1", resolve));
    cleanUp.push(() => silent.close());
    const server = { host: "127.0.0.1", port: (silent.address() as any).port, trusted: [] };
    const opening = Session.open({ ...server, login: { username: "root", password: "x" } }, 50);
    await expect(opening).rejects.toThrow("no answer within 50ms");
  });

  it("reaches hosts through one connection to a bastion", async () => {
    const [bastion, first, second] = [await serve(), await serve(), await serve()];
    const through = await open(bastion);
    for (const host of [first, second]) {
      const session = await open(host, undefined, {}, through);
      expect((await session.run({ script: "echo hi", timeoutMs })).stdout).toBe("hi\n");
    }
    await second.stop();
    await expect(open(second, undefined, {}, through)).rejects.toThrow("through the bastion");
    expect(bastion.seen).toMatchObject({ connections: 1, commands: [] });
  });
});

describe("host keys", () => {
  const [ed25519, ecdsa] = [keyPair(), keyPair("ecdsa", { bits: 256 })];

  it("refuses a changed or revoked key before it sends a password", async () => {
    const server = await serve({ hostKeys: [ed25519] });
    const changed = open(server, undefined, { trusted: [fingerprint(keyPair())] });
    await expect(changed).rejects.toThrow(`[127.0.0.1]:${server.port} ${ed25519.public}`);
    await expect(open(server, undefined, { trusted: [fingerprint(ecdsa)] })).rejects.toThrow(HostKeyChanged);
    await expect(open(server, undefined, { revoked: [fingerprint(ed25519)] })).rejects.toThrow("is revoked");
    expect(server.seen.passwords).toEqual([]);
  });

  it("asks for the type of key that it knows", async () => {
    const server = await serve({ hostKeys: [ed25519, ecdsa] });
    expect((await open(server)).hostKey).toBe(fingerprint(ed25519));
    expect((await open(server, undefined, { trusted: [fingerprint(ecdsa)] })).hostKey).toBe(fingerprint(ecdsa));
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
    expect([firstBadLine(text.join("\n")), firstBadLine(`#\n${ecdsa.public}`)]).toEqual([undefined, 2]);
  });
});
