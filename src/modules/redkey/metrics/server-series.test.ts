import { Gauge, Registry } from "prom-client";
import { expect, test } from "vitest";
import { fieldsInInfo } from "../redis/protocol/info.ts";
import { ServerGauges } from "./server-gauges.ts";
import { healthSamples, infoSamples, labelled } from "./server-series.ts";

const info = fieldsInInfo(
  [
    ...["# Server", "redis_version:7.2.4", "used-cpu:1.5", "peak_perc:12.5%", "phase:1", "unasked:1"],
    ...[
      "cmdstat_cluster|nodes:calls=3,usec=40",
      "slave0:state=online,lag=0",
      "db0:keys=5,expires=1,avg_ttl=9,subexpiry=0",
    ],
  ].join("\r\n"),
);

async function scrape(registry: Registry) {
  return (await registry.metrics()).split("\n").filter((line) => line.startsWith("redkey_"));
}

test("each kind of INFO field becomes its series, and none takes a name of the operator's", async () => {
  const registry = new Registry();
  new Gauge({ name: "redkey_phase", help: "Ours.", labelNames: ["name"], registers: [registry] });
  const keys = ["redis_version", "used-cpu", "peak_perc", "phase", "cmdstat_cluster|nodes", "slave0", "absent", "db0"];
  new ServerGauges(registry).publish("a/b", infoSamples("p", info, keys));
  expect(await scrape(registry)).toEqual([
    'redkey_version{redis_version="7.2.4",instanceId="p"} -1',
    'redkey_used_cpu{instanceId="p"} 1.5',
    'redkey_peak_perc{instanceId="p"} 12.5',
    'redkey_cmdstat_cluster_nodes_calls{instanceId="p"} 3',
    'redkey_cmdstat_cluster_nodes_usec{instanceId="p"} 40',
    'redkey_slave0_state{slave0_state="online",instanceId="p"} -1',
    'redkey_slave0_lag{instanceId="p"} 0',
    'redkey_keyspace_keys{instanceId="p",database="db0"} 5',
    'redkey_keyspace_expires{instanceId="p",database="db0"} 1',
    'redkey_keyspace_avg_ttl{instanceId="p",database="db0"} 9',
  ]);
  expect(infoSamples("p", info, [])).toEqual([]);
});

test("a user's labels stay text, replace none of ours, and go with their cluster alone", async () => {
  const registry = new Registry();
  const gauges = new ServerGauges(registry);
  const samples = [{ name: "redkey_x", labels: { role: "master" }, value: 1 }];
  const extra = { "9 lives}": 'a"\nb', cluster: "other", role: "other", instanceId: "other", __name__: "other" };
  gauges.publish("a", labelled(samples, { cluster: "a" }, extra));
  gauges.publish("b", labelled(samples, { cluster: "b" }));
  const ofB = 'redkey_x{role="master",cluster="b"} 1';
  expect(await scrape(registry)).toEqual(['redkey_x{_9_lives_="a\\"\\nb",cluster="a",role="master"} 1', ofB]);
  gauges.publish("a", []);
  expect(await scrape(registry)).toEqual([ofB]);
});

test.for([
  [{}, [{ openSlots: [] }], [0, 0, 0]],
  [{ slotsCovered: false, viewsAgree: false }, [{ openSlots: [] }], [2, 0, 1]],
  [{ viewsAgree: false }, [{ openSlots: [{}] }], [0, 1, 1]],
  [{ slotsCovered: false }, [], [0, 0, -1]],
])("with %j and nodes %j, the check's errors, warnings and code are %j", ([flaws, nodeStates, expected]) => {
  const samples = healthSamples({ slotsCovered: true, viewsAgree: true, ...flaws }, nodeStates);
  expect(samples.filter(({ name }) => name.includes("_check_")).map(({ value }) => value)).toEqual(expected);
});
