import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";

const units = [
  ["d", 86_400],
  ["h", 3600],
  ["min", 60],
] as const;

export function roughDuration(durationMs: number): string {
  const seconds = Math.max(0, Math.round(durationMs / 1000));
  const [unit, size] = units.find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${Math.floor(seconds / size)} ${unit}`;
}

/** How long ago a time was. It keeps counting, and its tooltip has the time itself. */
export function Ago({ time }: { readonly time: string | number }): VNode {
  const [, setTickMs] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTickMs(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return <span>at an unknown time</span>;
  return (
    <time dateTime={date.toISOString()} title={date.toLocaleString()}>
      {roughDuration(Date.now() - date.getTime())} ago
    </time>
  );
}
