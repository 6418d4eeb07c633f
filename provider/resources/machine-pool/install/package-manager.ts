/** One version of a package that a repository has. */
export interface Offer {
  name: string;
  version: string;
}

/**
 * What differs between apt and dnf. The strings are shell code, which reads the variables that their comments name.
 * Each has `prelude` before it.
 */
export interface PackageManager {
  format: "deb" | "rpm";
  /** Defines `download URL FILE`. */
  prelude: string;
  /** Lists `$in_url` and `$in_suite` under `$in_name`, signed by what `print_keys` prints. */
  addRepository: string;
  /**
   * For the packages `$in_names`, prints `offer NAME VERSION` and `installed NAME`. With `$in_refresh` it fetches the
   * repositories' lists first, and prints `error TEXT` for those that fail.
   */
  listOffers: string;
  /** Prints what installing `$in_packages` would do, and fails if they cannot be installed. */
  simulate: string;
  /** Removes packages only with `$in_displace`. With `$in_download_only` it installs nothing. */
  install: string;
  /** Keeps the system's own updates from changing those of `$in_names` that are installed. */
  hold: string;
  /** The word in `$in_packages` for an offer. */
  formatOffer(offer: Offer): string;
  /** The packages that `simulate` would remove or take back to an older version. */
  parseDisplaced(simulation: string): string[];
}
