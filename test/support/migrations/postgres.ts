import { notesValues } from "../../../tools/cluster/commands.ts";
import { until } from "../../../tools/common/wait.ts";
import { cluster, helm, kubectl, unique } from "../cluster/cluster.ts";

/** A real PostgreSQL pod, from the example's chart. Each test makes a database of its own in it. */
export class Postgres {
  readonly host: string;
  readonly #namespace: string;

  constructor(namespace: string) {
    this.#namespace = namespace;
    this.host = `db-postgres.${namespace}`;
  }

  async start(): Promise<this> {
    const template = [
      "template",
      "db",
      "examples/notes/chart",
      "--show-only=templates/postgres.yaml",
      ...notesValues(cluster.images),
    ];
    await kubectl(["apply", "-n", this.#namespace, "-f", "-"], { input: await helm(template) });
    await kubectl(["rollout", "status", "-n", this.#namespace, "deployment/db-postgres"]);
    return this;
  }

  async sql(database: string, ...statements: string[]): Promise<string> {
    const psql = [
      "psql",
      "-U",
      "postgres",
      "-d",
      database,
      "-qAt",
      ...statements.flatMap((statement) => ["-c", statement]),
    ];
    return (await kubectl(["exec", "-n", this.#namespace, "deploy/db-postgres", "--", ...psql])).trim();
  }

  async newDatabase(): Promise<Database> {
    const name = unique("db").replace("-", "_");
    await this.sql("postgres", `CREATE DATABASE ${name}`);
    return new Database(this, name);
  }
}

export class Database {
  readonly name: string;
  readonly #server: Postgres;

  constructor(server: Postgres, name: string) {
    this.#server = server;
    this.name = name;
  }

  url(host = this.#server.host): string {
    return `postgres://postgres:example-only@${host}/${this.name}`;
  }

  env(host?: string): object[] {
    return [{ name: "DATABASE_URL", value: this.url(host) }];
  }

  /** How many of the example app's migrations have been applied. */
  async schemaVersion(): Promise<number> {
    return Number(await this.#server.sql(this.name, "SELECT count(*) FROM schema_migrations"));
  }

  /** Takes a lock that every migration waits for. Resolves to the function that lets them go on. */
  async hold(): Promise<() => Promise<void>> {
    const create = "CREATE TABLE IF NOT EXISTS schema_migrations (name text PRIMARY KEY)";
    const holding = this.#server
      .sql(this.name, create, "BEGIN; LOCK schema_migrations; SELECT pg_sleep(600)")
      .catch(() => undefined);
    const holder = `FROM pg_stat_activity WHERE datname = '${this.name}' AND wait_event = 'PgSleep'`;
    await until("the lock", () => this.#server.sql("postgres", `SELECT pid ${holder}`), { everyMs: 300 });
    return async () => {
      await this.#server.sql("postgres", `SELECT pg_terminate_backend(pid) ${holder}`);
      await holding;
    };
  }
}
