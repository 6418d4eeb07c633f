import { withTimeout, Deadline, notYet, waitFor } from "../../../provider/common/wait";

test("a wait returns the first result and reports each new sighting once", async () => {
  const answers = [notYet("creating"), notYet("creating"), notYet("starting"), "ready"];
  const progress: string[] = [];
  const options = { deadline: new Deadline(60_000), progress: (line: string) => progress.push(line), maxPauseMs: 1 };
  expect(await waitFor("the node", async () => answers.shift(), options)).toBe("ready");
  expect(progress).toEqual(["Waiting for the node: creating", "Waiting for the node: starting"]);
});

test("an expired wait says what it last saw and the way out", async () => {
  const wait = waitFor("the node", async () => notYet("it is NotReady"), {
    deadline: new Deadline(20, "Wait longer."),
  });
  await expect(wait).rejects.toThrow(
    "Timed out after 20ms waiting for the node. Last seen: it is NotReady. Wait longer.",
  );
});

test("a step's bound never outlasts the operation's", () => {
  const deadline = new Deadline(60_000);
  expect(deadline.within(120_000)).toBe(deadline);
  expect(deadline.within(1000).totalMs).toBe(1000);
});

test("work that never ends is given up", async () => {
  await expect(withTimeout(new Promise(() => undefined), 5, () => new Error("too slow"))).rejects.toThrow("too slow");
});
