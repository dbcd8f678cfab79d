/** Which files a server reads its keys from when it starts. */
import { posix } from "node:path";
import { dataFolder } from "../api/names.ts";
import { valueIn } from "./change.ts";

const defaults = {
  dir: dataFolder,
  appenddirname: "appendonlydir",
  appendfilename: "appendonly.aof",
  dbfilename: "dump.rdb",
  "cluster-config-file": "nodes.conf",
  appendonly: "no",
};

/** By directive. */
export type DataFiles = Readonly<Record<keyof typeof defaults, string>>;

export function dataFilesIn(conf: string): DataFiles {
  const value = (name: keyof DataFiles): string => valueIn(conf, name) ?? defaults[name];
  const dir = posix.resolve("/", value("dir"));
  return {
    dir,
    appenddirname: value("appenddirname"),
    appendfilename: value("appendfilename"),
    dbfilename: value("dbfilename"),
    "cluster-config-file": posix.resolve(dir, value("cluster-config-file")),
    appendonly: value("appendonly").toLowerCase(),
  };
}

export function isAppendOnly(conf: string): boolean {
  return dataFilesIn(conf).appendonly === "yes";
}

/** A server that is given no `save` line takes snapshots. */
export function takesSnapshots(conf: string): boolean {
  return valueIn(conf, "save") !== "";
}
