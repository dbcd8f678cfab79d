import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Blueprint } from "./cluster.ts";

interface Answer {
  readonly header: { readonly revision: string };
  /** Keys and values are in base 64. */
  readonly kvs?: readonly { readonly value: string }[];
}

/** Calls the key-value service of the etcd of the local cluster in `folder`, from within that cluster's network. */
export async function askEtcd(folder: string, method: string, body: object): Promise<Answer> {
  const { components }: Blueprint = JSON.parse(await readFile(join(folder, "blueprint.json"), "utf8"));
  const flag = components.flatMap(({ args }) => args).find((arg) => arg.startsWith("--listen-client-urls="));
  const response = await fetch(`${flag?.split("=")[1]}/v3/kv/${method}`, {
    method: "POST",
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`etcd refused: ${await response.text()}`);
  return (await response.json()) as Answer;
}
