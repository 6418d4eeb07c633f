import { createPublicKey, generateKeyPairSync, randomBytes } from "node:crypto";
import { readPrivateKey } from "../../../provider/clients/ssh/private-key";
import { SshSession } from "../../../provider/clients/ssh/session";
import { throwOnUnknown, UNKNOWN } from "../../../provider/framework/unknown";
import { checkLoginKeys } from "../../../provider/resources/machine-pool/plan/logins";
import { keyPair, startServer } from "./server";

const generate = (type, options = {}) => generateKeyPairSync(type, options).privateKey;
const pem = (key, type = "pkcs8", more = {}) => key.export({ type, format: "pem", ...more });
const locked = { cipher: "aes-256-cbc", passphrase: "open" };
const rsa = generate("rsa", { modulusLength: 2048 });
const curves = ["P-256", "P-384", "P-521"].map((namedCurve) => generate("ec", { namedCurve }));
const spelledOut = generate("ec", { namedCurve: "P-256", paramEncoding: "explicit" });
const ed25519 = generate("ed25519");
const PARAMETERS = "-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n";

it.each<[string, any, string]>([
  ["RSA as PKCS#8", rsa, pem(rsa)],
  ["RSA as PKCS#1", rsa, pem(rsa, "pkcs1")],
  ["RSA as encrypted PKCS#8", rsa, pem(rsa, "pkcs8", locked)],
  ["RSA as encrypted PKCS#1", rsa, pem(rsa, "pkcs1", locked)],
  ["RSA after the attributes of a PKCS#12 file", rsa, `Bag Attributes\n    localKeyID: 01\n${pem(rsa)}`],
  ...curves.map((key): any => [`${key.asymmetricKeyDetails.namedCurve} as PKCS#8`, key, pem(key)]),
  ["ECDSA after its parameters", curves[0], PARAMETERS + pem(curves[0], "sec1")],
  ["ECDSA with a curve that is spelled out", spelledOut, pem(spelledOut, "sec1")],
  ["Ed25519 as PKCS#8", ed25519, pem(ed25519)],
  ["Ed25519 as encrypted PKCS#8, with CRLF", ed25519, pem(ed25519, "pkcs8", locked).replaceAll("\n", "\r\n")],
])("logs in with %s", async (_, key, privateKey) => {
  const parsed = readPrivateKey(privateKey, "open");
  expect(createPublicKey(parsed.getPublicPEM()).export({ format: "jwk" })).toEqual(
    createPublicKey(key).export({ format: "jwk" }),
  );
  const data = randomBytes(32);
  expect(parsed.verify(data, parsed.sign(data))).toBe(true);

  const server = await startServer({ methods: ["publickey"], userKey: parsed.getPublicSSH().toString("base64") });
  try {
    const login = { username: "root", privateKey, passphrase: "open" };
    (await SshSession.open({ host: server.host, port: server.port, login }, 30_000)).close();
  } finally {
    await server.stop();
  }
});

it.each<[string, any]>([
  ["passphrase is missing", { privateKey: pem(rsa, "pkcs8", locked) }],
  ["passphrase is wrong", { privateKey: pem(rsa, "pkcs8", locked), passphrase: "shut" }],
  ["passphrase is wrong", { privateKey: pem(rsa, "pkcs1", locked), passphrase: "shut" }],
  ["of the type ed448", { privateKey: pem(generate("ed448")) }],
  ["of the type secp256k1", { privateKey: pem(generate("ec", { namedCurve: "secp256k1" })) }],
  ["has 768 bits", { privateKey: pem(generate("rsa", { modulusLength: 768 })) }],
  ["cannot be read", { privateKey: pem(rsa).slice(0, 600) }],
  ["cannot be read", { privateKey: pem(rsa).replaceAll("\n", "\\n") }],
  ["cannot be read", { privateKey: "~/.ssh/id_ed25519" }],
  ["puttygen", { privateKey: "PuTTY-User-Key-File-3: ssh-ed25519\nEncryption: none" }],
  ["holds a public key", { privateKey: keyPair().public }],
  ["certificate or a hardware key", { publicKey: "sk-ssh-ed25519@openssh.com AAAA" }],
  ["public key cannot be read", { publicKey: "SHA256:abc" }],
])("the plan refuses a key: %s (%#)", (message, login) => {
  const credentials = throwOnUnknown({ later: { privateKey: UNKNOWN }, good: { privateKey: pem(rsa) }, ops: login });
  const errors = [...checkLoginKeys({ credentials } as any)];
  expect(errors).toEqual([
    {
      severity: "error",
      path: ["credentials", "ops", Object.keys(login)[0]],
      message: expect.stringContaining(message),
    },
  ]);
  expect(errors[0].message).not.toMatch(/[\w+/]{30}/);
});
