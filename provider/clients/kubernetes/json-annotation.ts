import type { z } from "zod";
import { FleetError } from "../../common/errors";
import { quote } from "../../common/text";
import { type Metadata, qualifiedName } from "./objects";

export class DamagedAnnotation extends FleetError {}

export interface JsonAnnotation<T> {
  key: string;
  /** `undefined` if the object lacks it. Throws `DamagedAnnotation` if it is there and cannot be read. */
  read(object: { metadata: Metadata } | undefined): T | undefined;
}

/** An annotation that holds JSON. `hint` gives the way out of a damaged one, where removing it is not enough. */
export function jsonAnnotation<T>(
  key: string,
  schema: z.ZodType<T>,
  hint: (metadata: Metadata) => string = () => "Restore it, or remove it.",
): JsonAnnotation<T> {
  return {
    key,
    read(object) {
      const text = object?.metadata.annotations?.[key];
      if (!object || text === undefined) return undefined;
      try {
        return schema.parse(JSON.parse(text));
      } catch {
        const name = quote(qualifiedName(object.metadata));
        throw new DamagedAnnotation(`The annotation ${key} of ${name} cannot be read. ${hint(object.metadata)}`);
      }
    },
  };
}
