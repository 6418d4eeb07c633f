import { INSTALLING, PARTS } from "../preflight/facts";

const forEachPart = (command: string): string =>
  PARTS.map((part) => `[ -z "$in_${part}" ] || ${command} ${INSTALLING}/${part}`).join("\n");

/** Shell code around an install, so that one that is cut short is repeated. */
export const BEGIN_INSTALL = `mkdir -p ${INSTALLING}\n${forEachPart("touch")}\nsync ${INSTALLING}`;
export const END_INSTALL = forEachPart("rm -f");
