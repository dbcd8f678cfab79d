/**
 * Runs as a pod: fills an OpenFGA store, then asks checks whose answers it knows, for ten minutes at most.
 * Its own port answers with the counts so far.
 */
import { once } from "node:events";
import { Agent, createServer, type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";

interface Tuple {
  readonly user: string;
  readonly relation: string;
  readonly object: string;
  readonly condition?: object;
}

const [users, groups, folders, documents] = [1000, 50, 100, 2400];
// Connections are given up after a second, so that none is left on a pod by the time that it stops.
let agent = new Agent({ keepAlive: true });
setInterval(() => {
  const old = agent;
  agent = new Agent({ keepAlive: true });
  setTimeout(() => old.destroy(), 40_000);
}, 1000);

async function post(path: string, body: object): Promise<Record<string, unknown>> {
  const sent = request(`${process.argv[2]}${path}`, { method: "POST", agent, signal: AbortSignal.timeout(35_000) }).end(
    JSON.stringify(body),
  );
  const [answer] = (await once(sent, "response")) as [IncomingMessage];
  const content = await text(answer);
  if ((answer.statusCode ?? 500) >= 300) throw new Error(`HTTP ${answer.statusCode}: ${content}`);
  return JSON.parse(content);
}

const viewable = (type: string): object => ({
  type,
  relations: {
    parent: { this: {} },
    viewer: {
      union: {
        child: [
          { this: {} },
          { tupleToUserset: { tupleset: { relation: "parent" }, computedUserset: { relation: "viewer" } } },
        ],
      },
    },
  },
  metadata: {
    relations: {
      parent: { directly_related_user_types: [{ type: "folder" }] },
      viewer: {
        directly_related_user_types: [
          { type: "user", wildcard: {} },
          { type: "user", condition: "in_hours" },
          { type: "group", relation: "member" },
        ],
      },
    },
  },
});
const model = {
  schema_version: "1.1",
  type_definitions: [
    { type: "user" },
    {
      type: "group",
      relations: { member: { this: {} } },
      metadata: { relations: { member: { directly_related_user_types: [{ type: "user" }] } } },
    },
    viewable("folder"),
    viewable("document"),
  ],
  conditions: {
    in_hours: { name: "in_hours", expression: "hour < 17", parameters: { hour: { type_name: "TYPE_NAME_INT" } } },
  },
};

const range = (count: number): number[] => Array.from({ length: count }, (_, index) => index);
/** Folders form ten chains of ten: each but the first ten lies in the one ten before it. */
const ancestry = (folder: number): number[] => (folder < 10 ? [folder] : [folder, ...ancestry(folder - 10)]);
const isPublic = (document: number): boolean => document % 24 === 0;
const guestOf = (document: number): number | undefined => (document % 7 === 1 ? (document * 3) % users : undefined);

const tuples: Tuple[] = [
  ...range(users).map((n) => ({ user: `user:${n}`, relation: "member", object: `group:${n % groups}` })),
  ...range(groups).map((n) => ({ user: `group:${n}#member`, relation: "viewer", object: `folder:${n}` })),
  ...range(folders)
    .slice(10)
    .map((n) => ({ user: `folder:${n - 10}`, relation: "parent", object: `folder:${n}` })),
  ...range(documents).map((n) => ({ user: `folder:${n % folders}`, relation: "parent", object: `document:${n}` })),
  ...range(documents)
    .filter(isPublic)
    .map((n) => ({ user: "user:*", relation: "viewer", object: `document:${n}` })),
  ...range(documents)
    .filter((n) => guestOf(n) !== undefined)
    .map((n) => ({
      user: `user:${guestOf(n)}`,
      relation: "viewer",
      object: `document:${n}`,
      condition: { name: "in_hours" },
    })),
];

function mayView(user: number, document: number, hour: number): boolean {
  return (
    isPublic(document) ||
    (guestOf(document) === user && hour < 17) ||
    ancestry(document % folders).includes(user % groups)
  );
}

const store = `/stores/${(await post("/stores", { name: "load" })).id}`;
const { authorization_model_id } = await post(`${store}/authorization-models`, model);
for (let start = 0; start < tuples.length; start += 100) {
  await post(`${store}/write`, { authorization_model_id, writes: { tuple_keys: tuples.slice(start, start + 100) } });
}

const counts = { tuples: tuples.length, allowed: 0, denied: 0, wrong: 0, failed: 0, lastFailure: "" };
const startedMs = performance.now();
createServer((_, response) =>
  response.end(JSON.stringify({ ...counts, seconds: (performance.now() - startedMs) / 1000 })),
).listen(8080);
process.on("SIGTERM", () => process.exit());

let turn = 0;
async function keepChecking(): Promise<void> {
  while (performance.now() - startedMs < 600_000) {
    turn += 1;
    const [document, hour] = [(turn * 37) % documents, turn % 2 === 0 ? 9 : 20];
    // In turn: a stranger, the document's guest, and a member of the group at the top of its folder's chain.
    const user = [(turn * 101) % users, guestOf(document) ?? 0, (document % 10) + groups * (turn % 20)][turn % 3] ?? 0;
    const tuple_key = { user: `user:${user}`, relation: "viewer", object: `document:${document}` };
    try {
      const { allowed } = await post(`${store}/check`, { authorization_model_id, tuple_key, context: { hour } });
      counts[allowed !== mayView(user, document, hour) ? "wrong" : allowed ? "allowed" : "denied"] += 1;
    } catch (error) {
      counts.failed += 1;
      counts.lastFailure = String(error);
    }
  }
}
await Promise.all([keepChecking(), keepChecking()]);
