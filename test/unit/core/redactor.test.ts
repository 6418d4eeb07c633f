import { Redactor } from "../../../provider/framework/redactor";

test("a secret is redacted whole, quoted, cut short and line by line", () => {
  const secret = `-----BEGIN KEY-----\n${"k".repeat(200)}\nsecond line of the key`;
  const redactor = new Redactor();
  redactor.add(secret, ["privateKey"]);
  const quoted = JSON.stringify(secret);
  for (const form of [secret, quoted, quoted.slice(0, 99), "at: second line of the key"]) {
    expect(redactor.redactOutput(form)).toMatch(/^("|at: )?\[secret\]"?$/);
    expect(redactor.redactMessage(form)).toMatch(/^("|at: )?\[secret\]"?$/);
  }
});

describe("a short secret in a field that always is one", () => {
  const redactor = new Redactor();
  redactor.add("true", ["hosts", "*", "env"]);

  test("is redacted in another program's output", () => {
    expect(redactor.redactOutput("DEBUG=true")).toBe("DEBUG=[secret]");
  });

  test.each([
    [[], "true"],
    [["wait"], "true"],
    [["hosts", 0, "address"], "true"],
    [["hosts"], "[secret]"],
    [["hosts", 0, "env"], "[secret]"],
    [["hosts", 3, "env", "DEBUG"], "[secret]"],
  ])("in our own sentence about %j reads %s", (path, shown) => {
    expect(redactor.redactMessage("It is true.", path)).toBe(`It is ${shown}.`);
  });
});

test.each([
  ["a secret with no field is redacted everywhere", ["acme"], "acme is taken", "[secret] is taken"],
  ["the longer of two that overlap goes first", ["acme", "acme-prod"], "acme-prod", "[secret]"],
  ["every occurrence goes", ["acme"], "acme/acme", "[secret]/[secret]"],
  ["a pattern's characters mean nothing", ["a.*$&"], "a.*$& abc", "[secret] abc"],
  ["three characters occur by chance, and stay", ["abc", ""], "abc", "abc"],
  ["a short line of a secret stays", ["fi\nthe password is long"], "fi: the password is long", "fi: [secret]"],
])("%s", (_, secrets, text, expected) => {
  const redactor = new Redactor();
  for (const secret of secrets) redactor.add(secret);
  expect([redactor.redactMessage(text), redactor.redactOutput(text)]).toEqual([expected, expected]);
});

test("a record that is watched is redacted as it is at the time", () => {
  const [redactor, secrets] = [new Redactor(), {} as Record<string, string>];
  redactor.watch(secrets);
  secrets.token = "abcdef";
  expect(redactor.redactMessage("join abcdef")).toBe("join [secret]");
});
