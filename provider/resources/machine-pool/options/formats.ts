// Kinds of value that several arguments take.
import { z } from "zod";

const SCRIPT_LIMIT = 64 * 1024;
export const secret = { secret: true };
export const fixed = { onChange: "refuse" } as const;

export const oneLine = z
  .string()
  .max(8192)
  .regex(/^[^\0\r\n]*$/, "which has a line break. Keep it on one line.");

/** It travels in one environment variable, which Linux limits to 128 KiB. */
export const fileText = z
  .string()
  .refine((text) => Buffer.byteLength(text) <= SCRIPT_LIMIT, {
    error: "which is above the limit of 64 KiB. Shorten it, or have a script download the rest.",
  })
  .refine((text) => !text.includes("\0"), {
    error: "which holds NUL bytes. Read the file as text, in its own encoding.",
  });

export const imageName = z
  .string()
  .regex(/^\w[\w.:/@-]*$/, 'which is not an image name. Write it like "registry.example.com/k8s".');
