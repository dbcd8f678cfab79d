import { isMadeFromValue, isSecret } from "../../../kube/objects/secrets.ts";
import { type Finding, type Ledger, titleOf, type Write } from "../ledger.ts";
import { fedBySecrets, overlaps, type Watcher } from "../watchers.ts";

/** A shorter value would hide ordinary words, and so give itself away. */
const minValueLength = 6;
const hidden = "(hidden)";

/** Keeps out of a plan the values of Secrets, and whatever a Patch or a pipeline may have made from them. */
export class SecretMask {
  /** By the title of each watcher that may have read a Secret: its text. */
  readonly #programs = new Map<string, string>();
  readonly #fed: readonly Watcher[];
  readonly #values: readonly string[];
  readonly #names = new Set<string>();

  constructor(ledger: Ledger, watchers: readonly Watcher[]) {
    this.#fed = fedBySecrets(watchers);
    for (const { object, text } of this.#fed)
      this.#programs.set(titleOf(object), `${this.#programs.get(titleOf(object)) ?? ""}${text}`);
    this.#values = ledger.overlay.shared.live.secretTexts();
    const given = new Set(ledger.writes.flatMap(({ origin, entry }) => (origin ? Object.values(entry.ref) : [])));
    const naming = new Set(watchers.flatMap(({ object, makesNames }) => (makesNames ? titleOf(object) : [])));
    for (const write of ledger.writes.filter(({ by }) => by && naming.has(titleOf(by)))) {
      const mayShow = this.keyFilterFor(write);
      const { name } = write.entry.ref;
      if (mayShow && !mayShow(name) && !given.has(name) && isMadeFromValue(name, this.#values)) this.#names.add(name);
    }
  }

  /** Present if the write's values must all be hidden. It says which keys may still be shown. */
  keyFilterFor({ by, entry }: Write): ((key: string) => boolean) | undefined {
    const program = by && this.#programs.get(titleOf(by));
    if (program !== undefined) return (key) => program.includes(key);
    return isSecret(entry.resource) ? () => true : undefined;
  }

  /** `text` without the names of objects that were made from a Secret's value. */
  withoutNames(text: string): string {
    return this.#names.size === 0
      ? text
      : text.replace(/[\w.:-]*\w/g, (word) => (this.#names.has(word) ? hidden : word));
  }

  /** The finding's details without the values of Secrets, and without a quote that a program may have made from one. */
  detailsOf({ object, details = [], quotes }: Finding): string[] {
    const writers = object ? this.#fed.filter(({ writes }) => writes.some((one) => overlaps(one, object))) : [];
    const isTainted = writers.some(({ text }) => quotes?.fields.some((field) => text.includes(field)));
    return details.map((line) => {
      const quote = isTainted ? quotes?.texts.find((text) => line.endsWith(`: ${text}`)) : undefined;
      return this.#withoutValues(quote === undefined ? line : line.slice(0, -quote.length) + hidden);
    });
  }

  #withoutValues(text: string): string {
    const found = this.#values.filter((value) => value.length >= minValueLength && text.includes(value));
    return found.reduce((rest, value) => rest.replaceAll(value, hidden), this.withoutNames(text));
  }
}
