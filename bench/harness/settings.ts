export const peerNames = ["dcontroller", "patch-operator", "openfga-operator", "client-node"] as const;

export interface Settings {
  readonly signal: AbortSignal;
  /** The path of each peer's binary; for client-node, the folder of its package. */
  readonly peers: Readonly<Partial<Record<(typeof peerNames)[number], string>>>;
  /** How long a peer gets for one step. What it has spent by then is a lower bound. */
  readonly peerTimeoutMs: number;
  /** Also run Keelson at ten times the size. */
  readonly runsTenTimesLarger: boolean;
  /** The folder for charts. */
  readonly charts: string;
}

/** The peer's path. If none was given, prints that the comparison is skipped. */
export function peerPath({ peers }: Settings, name: (typeof peerNames)[number]): string | undefined {
  if (peers[name] === undefined) console.log(`  Skipped the comparison: --${name} gives no path.`);
  return peers[name];
}
