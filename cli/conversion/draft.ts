import type { JsonObject, Path } from "../../provider/common/json";
import type { Metadata } from "../../provider/clients/kubernetes/objects";
import type { AnyDefinition } from "../../provider/framework/definition";

/** An object from a file or from the cluster. */
export interface Original {
  object: JsonObject & { apiVersion: string; kind: string };
  /** Where a field is, for a message: `file:line`, or the live object's name. */
  placeOf: (path: Path) => string;
  /** A scalar as it was written, such as `2.10`. */
  textOf: (path: Path) => string | undefined;
}

export interface Remark {
  severity: "error" | "warning" | "skipped";
  place: string;
  message: string;
}

/** One resource of the program to be printed. */
export interface Draft {
  definition: AnyDefinition;
  original: Original;
  args: JsonObject & { metadata: Metadata; spec?: JsonObject };
  /** An argument that names another object, which becomes a dependency if that is converted too. */
  reference?: { path: Path; className: string; name: string };
  /** The arguments whose value the object keeps secret, each with the config key that the program reads instead. */
  secrets?: { path: Path; key: string }[];
  /** Deleting it would lose data or hardware. */
  precious?: boolean;
}

/** What an object's conversion may look at beyond the object itself. */
export interface Surroundings {
  /** All objects of a kind that were read, converted or not. */
  objects: (kind: string) => Original["object"][];
  /** Whether the cluster's CRD of the kind is this package's. Unknown for files. */
  isOurCrd?: boolean;
  say: (severity: Remark["severity"], path: Path, message: string) => void;
}
