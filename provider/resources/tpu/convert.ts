// Completes the arguments that `compute-fleet convert` copies from a TPU.
import { MODE_ANNOTATION } from "../../clients/kubernetes/annotations";
import { formatPath } from "../../common/json";
import {
  type ConversionContext,
  type Converter,
  type Draft,
  metadataText,
  omitKeys,
} from "../../framework/commands/convert";
import { CREATION_LABEL, DELETION_POLICY, hasAbandonPolicy, SLICES_ANNOTATION, TPU_CLASSES } from "./manifest";

/** Keeps out of the program what direct mode writes on the object by itself. */
function completeTpu(draft: Draft, { hasOwnCrd, report }: ConversionContext): void {
  const { metadata } = draft.args;
  metadata.labels = omitKeys(metadata.labels, (key) => key === CREATION_LABEL);
  draft.protect = true;
  const slices = Number(metadataText(draft, "annotations", SLICES_ANNOTATION));
  if (slices > 1) Object.assign(draft.args, { slices });
  if (!hasOwnCrd && hasAbandonPolicy(metadata) && metadataText(draft, "annotations", MODE_ANNOTATION) === "direct") {
    const path = ["metadata", "annotations", DELETION_POLICY];
    report(
      "error",
      path,
      `${formatPath(path)} is "abandon", which direct mode writes by itself beside Config Connector. In the program it ` +
        "keeps a deleted TPU running and billing. Remove it there, unless the old program had it too.",
    );
  }
}

export const converters: Converter[] = TPU_CLASSES.map((className) => ({
  className,
  complete: completeTpu,
}));
