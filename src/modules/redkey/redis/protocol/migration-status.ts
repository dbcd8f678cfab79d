import { countOf, fieldsOf, listOf, textOf, unquoted } from "./replies.ts";

/** An atomic slot migration, as either engine lists it. */
export interface Migration {
  readonly id: string;
  readonly sourceId: string;
  readonly targetId: string;
  /** `retrying`: it has failed, and Redis will start it again until it is cancelled. */
  readonly state: "running" | "succeeded" | "failed" | "retrying";
  readonly message: string;
}

/** Reads CLUSTER GETSLOTMIGRATIONS. */
export function parseValkeyMigrations(reply: unknown): Migration[] {
  return listOf(reply).map((entry) => {
    const fields = fieldsOf(entry);
    const state = textOf(fields.get("state"));
    const hasFailed = state === "failed" || state === "cancelled";
    return {
      id: textOf(fields.get("name")),
      // An import that a node tracked as a replica names neither end.
      sourceId: optionalText(fields.get("source_node")),
      targetId: optionalText(fields.get("target_node")),
      state: state === "success" ? "succeeded" : hasFailed ? "failed" : "running",
      message: unquoted(optionalText(fields.get("message")) || state),
    };
  });
}

/** Reads CLUSTER MIGRATION STATUS. */
export function parseRedisMigrations(reply: unknown): Migration[] {
  return listOf(reply).map((entry) => {
    const fields = fieldsOf(entry);
    const state = textOf(fields.get("state"));
    return {
      id: textOf(fields.get("id")),
      sourceId: textOf(fields.get("source")),
      targetId: textOf(fields.get("dest")),
      state: redisState(state, textOf(fields.get("operation")) === "import", countOf(fields.get("retries"))),
      message: unquoted(optionalText(fields.get("last_error")) || state),
    };
  });
}

function redisState(state: string, isImport: boolean, retries: number): Migration["state"] {
  if (state === "completed") return "succeeded";
  if (state === "canceled") return "failed";
  if (state === "failed") return isImport ? "retrying" : "failed";
  return retries > 0 && isImport ? "retrying" : "running";
}

function optionalText(reply: unknown): string {
  return reply === undefined || reply === null ? "" : textOf(reply);
}
