import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { splitCommand } from "./format.ts";
import { delay } from "./server.ts";

export function Command({ text }: { readonly text: string }): VNode {
  const [label, setLabel] = useState("Copy");
  const copy = async (): Promise<void> => {
    const copying = navigator.clipboard.writeText(text).then(() => "Copied");
    setLabel(await copying.catch(() => "Not allowed"));
    await delay(2000);
    setLabel("Copy");
  };
  return (
    <div class="command">
      <code>{text}</code>
      <button type="button" aria-live="polite" onClick={() => void copy()}>
        {label}
      </button>
    </div>
  );
}

/** What to do about something, with each command ready to copy. */
export function Advice({ text }: { readonly text: string | undefined }): VNode | null {
  if (!text) return null;
  return (
    <div class="advice">
      {text
        .split("\n")
        .map(splitCommand)
        .map(({ words, command }) => (
          <div key={words}>
            {words && <p>{words}</p>}
            {command && <Command text={command} />}
          </div>
        ))}
    </div>
  );
}
