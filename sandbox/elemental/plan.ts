// Nothing is executed. What a plan would do is read from its text.

export interface Plan {
  files?: { path: string; content?: string; permissions?: string }[];
  instructions?: { name?: string; command?: string; args?: string[]; env?: string[]; saveOutput?: boolean }[];
}

export interface Step {
  name?: string;
  saveOutput: boolean;
  /** The step does nothing if this file exists. */
  unless?: string;
  touches?: string;
  /** The image that `elemental upgrade` is given. */
  installs?: string;
  /** What `rm` is given. */
  removes: string[];
  stopsKubelet: boolean;
  cancelsReboot: boolean;
  reboots: boolean;
  /** Only this many bytes at the end of its output are printed. */
  tailBytes?: number;
  /** What a trap prints when it fails with the code 1. */
  onFailure?: string;
}

/** What cloud-init would make of the user data. */
export interface Identity {
  hostname?: string;
  providerID?: string;
  token?: string;
}

export function parsePlan(text: string): Plan | undefined {
  try {
    return (JSON.parse(text) as Plan | null) ?? {};
  } catch {
    return undefined;
  }
}

export function stepsOf(plan: Plan): Step[] {
  return (plan.instructions ?? []).map(({ name, command, args = [], env = [], saveOutput = false }) => {
    const text = [command, ...args].join(" ");
    const wordAfter = (pattern: RegExp): string | undefined => {
      const word = new RegExp(`${pattern.source}\\s*"?([^\\s";]+)`).exec(text)?.[1];
      const setting = env.find((entry) => `$${entry}`.startsWith(`${word}=`));
      return setting ? setting.slice(setting.indexOf("=") + 1) : word;
    };
    return {
      name,
      saveOutput,
      unless: wordAfter(/(?:\[|\btest) (?:! )?-[ef] /),
      touches: wordAfter(/\btouch /),
      installs: wordAfter(/\belemental upgrade .*--system[ =]/),
      removes: [...text.matchAll(/\brm -\w+ (.*)/g)].flatMap(([, targets = ""]) => targets.split(" ")),
      tailBytes: Number(wordAfter(/\btail -c /)) || undefined,
      onFailure: /\btrap .* EXIT\b/.test(text) ? /\|\| echo "(.*)"/.exec(text)?.[1]?.replace("$1", "1") : undefined,
      cancelsReboot: /\bshutdown -c\b/.test(text),
      stopsKubelet: /\bstop\b.*\bkubelet\b/.test(text),
      reboots: /\bshutdown -r\b|(^|[\s/])reboot(\s|$)/.test(text),
    };
  });
}

/** What reaches the agent of the output of a step's commands. */
export function outputOf({ tailBytes, onFailure }: Step, printed: string, failed: boolean): string {
  const kept = tailBytes ? `${Buffer.from(printed).subarray(-tailBytes).toString().replace(/\n+$/, "")}\n` : printed;
  return failed && onFailure ? `${kept}${onFailure}\n` : kept;
}

export function userDataOf(plan: Plan): string | undefined {
  const file = plan.files?.find(({ path }) => path.endsWith("/user-data"));
  return file && Buffer.from(file.content ?? "", "base64").toString();
}

export function identityIn(userData: string): Identity {
  const isCloudConfig = /^(## template: ?jinja\n)?#cloud-config\b/.test(userData);
  if (!isCloudConfig) return {};
  // Quoted YAML strings hold their line breaks as escapes.
  const text = userData.replaceAll("\\n", "\n");
  return {
    hostname: /^hostname: ["']?([\w.-]+)/m.exec(text)?.[1],
    providerID: /provider-id\W+(?:value\W+)?(\w+:\/\/[\w./-]+)/.exec(text)?.[1],
    token: /\b[a-z0-9]{6}\.[a-z0-9]{16}\b/.exec(text)?.[0],
  };
}

export function survivesReboot(path: string): boolean {
  return !/^\/(run|tmp|var\/run|var\/tmp)\//.test(path);
}
