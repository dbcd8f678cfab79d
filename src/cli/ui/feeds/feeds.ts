import type { Client } from "../../../kube/client/client.ts";
import { Feed, type FeedSource } from "./feed.ts";

const idleMs = 30_000;
const maxFeeds = 16;

/** The feeds of the pages that are open. One that nobody asks for ends, so a closed tab costs the cluster nothing. */
export class Feeds {
  readonly #client: Client;
  /** The least recently used comes first. */
  readonly #open = new Map<string, { readonly feed: Feed; readonly timer: NodeJS.Timeout }>();

  constructor(client: Client) {
    this.#client = client;
  }

  get(key: string, source: FeedSource): Feed {
    const entry = this.#open.get(key) ?? {
      feed: new Feed(this.#client, source),
      timer: setTimeout(() => this.#end(key), idleMs),
    };
    entry.timer.refresh();
    this.#open.delete(key);
    this.#open.set(key, entry);
    for (const oldest of [...this.#open.keys()].slice(0, -maxFeeds)) this.#end(oldest);
    return entry.feed;
  }

  stop(): void {
    for (const key of this.#open.keys()) this.#end(key);
  }

  #end(key: string): void {
    const entry = this.#open.get(key);
    this.#open.delete(key);
    clearTimeout(entry?.timer);
    entry?.feed.stop();
  }
}
