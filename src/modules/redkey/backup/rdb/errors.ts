/** Bytes that are not a whole RDB file. The message never quotes them. */
export class DamagedRdb extends Error {
  override readonly name = "DamagedRdb";
}

/** An RDB file with something in it that the scanner cannot read, such as a type from a later server. */
export class UnsupportedRdb extends Error {
  override readonly name = "UnsupportedRdb";
}
