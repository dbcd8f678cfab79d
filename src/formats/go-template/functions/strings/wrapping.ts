/** Sprig's functions that shorten and wrap text. All of them count bytes, not characters. */
import { type Budget, Writer } from "../../core/budget.ts";
import { type Bytes, encodeUtf8 } from "../../core/bytes.ts";
import { define, type FunctionTable, param } from "../../core/define-function.ts";
import { rewrite } from "../../core/runes.ts";

const ellipsis = "...";

/** At most `width` bytes, which include the one at `offset`. */
function abbreviate(text: Bytes, offset: number, width: number): Bytes {
  if (width < 4 || (offset > 0 && width < 7) || text.length <= width) return text;
  const room = width - ellipsis.length;
  const start = Math.min(offset, text.length - room);
  if (start <= 4) return text.slice(0, room) + ellipsis;
  return ellipsis + abbreviate(text.slice(start), 0, room);
}

function wrap(text: Bytes, limit: number, separator: Bytes, longWords: "keep" | "split", budget: Budget): Bytes {
  const width = Math.max(limit, 1);
  const out = new Writer(budget);
  let start = 0;
  while (text.length - start > width) {
    if (text[start] === " ") {
      start += 1;
      continue;
    }
    const fitting = text.slice(start, start + width + 1).lastIndexOf(" ");
    const splits = fitting === -1 && longWords === "split";
    const end = fitting !== -1 ? start + fitting : splits ? start + width : text.indexOf(" ", start);
    if (end === -1) break;
    out.write(text.slice(start, end) + separator);
    start = splits ? end : end + 1;
  }
  out.write(text.slice(start));
  return out.finish();
}

// Sprig takes each byte for a Latin-1 character in `initials` and `nospace`, which garbles other text. So do we.
const spaces = /[\t-\r \x85\xa0]+/g;
const spacesOrWord = /[\t-\r \x85\xa0]+|([^\t-\r \x85\xa0])[^\t-\r \x85\xa0]*/g;

export const wrappingFunctions: FunctionTable = {
  abbrev: define([param.int, param.string], ([width, text]) => abbreviate(text, 0, width)),
  abbrevboth: define([param.int, param.int, param.string], ([offset, width, text]) => abbreviate(text, offset, width)),
  wrap: define([param.int, param.string], ([width, text], { budget }) => wrap(text, width, "\n", "keep", budget)),
  wrapWith: define([param.int, param.string, param.string], ([width, separator, text], { budget }) =>
    wrap(text, width, separator || "\n", "split", budget),
  ),
  initials: define([param.string], ([text], { budget }) =>
    encodeUtf8(rewrite(text, spacesOrWord, budget, ([, initial = ""]) => initial)),
  ),
  nospace: define([param.string], ([text], { budget }) => {
    const kept = rewrite(text, spaces, budget, () => "");
    return kept.length === text.length ? text : encodeUtf8(kept);
  }),
};
