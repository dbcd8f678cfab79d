import { describe, expect, test } from "vitest";
import { specProblem } from "../../src/kube/objects/custom-kind.ts";
import { crdOf } from "../../src/kube/objects/custom-kind-crd.ts";
import { redkeyConfigKind, redkeyKind } from "../../src/modules/redkey/api/crds.ts";
import { Redkey } from "../../src/modules/redkey/api/kind.ts";
import { withDefaults } from "../../src/modules/redkey/api/revision-spec.ts";
import { configProblem } from "../../src/modules/redkey/redis-conf/validate.ts";
import { admin, newNamespace } from "../support/cluster/cluster.ts";
import { fieldsOf, upstream } from "../support/cluster/upstream.ts";

function schemasOf(crd) {
  const walk = (schema, path) => [
    [path, schema],
    ...(schema.items ? walk(schema.items, `${path}[]`) : []),
    ...(schema.additionalProperties ? walk(schema.additionalProperties, `${path}.*`) : []),
    ...Object.entries(schema.properties ?? {}).flatMap(([name, field]) => walk(field, `${path}.${name}`)),
  ];
  return new Map(walk(crd.spec.versions[0].schema.openAPIV3Schema, ""));
}

describe.for([
  ["redkeys", redkeyKind],
  ["redkeyconfigs", redkeyConfigKind],
])("our CRD of %s", async ([plural, custom]) => {
  const [theirs] = await upstream(`redkey/crds/redkey.inditex.dev_${plural}.yaml`);
  const ours = crdOf(custom);
  const ourSchemas = schemasOf(ours);
  const open = [...ourSchemas].filter(([, schema]) => schema["x-kubernetes-preserve-unknown-fields"]);
  const isPreserved = (field) => open.some(([path]) => field.startsWith(`${path}.`));

  test("has every field of Redkey Operator's, with the same type or under a part that is stored whole", () => {
    const declared = fieldsOf(theirs).filter((field) => !isPreserved(field));
    expect(declared.length).toBeGreaterThan(60);
    expect(fieldsOf(ours)).toEqual(expect.arrayContaining(declared));
  });

  test("gives those fields the same defaults and pruning, keeps their choices, and requires no more of them", () => {
    for (const [path, their] of schemasOf(theirs)) {
      if (isPreserved(path)) continue;
      const our = ourSchemas.get(path);
      for (const keyword of ["default", "x-kubernetes-preserve-unknown-fields", "x-kubernetes-int-or-string"])
        expect(our[keyword], `${keyword} of ${path}`).toEqual(their[keyword]);
      expect(our.enum, `enum of ${path}`).toEqual(their.enum && expect.arrayContaining(their.enum));
      expect(their.required ?? [], path).toEqual(expect.arrayContaining(our.required ?? []));
    }
  });

  test("has the same names, subresources and columns", () => {
    const surfaceOf = ({
      spec: {
        names,
        versions: [version],
      },
    }) => ({
      names,
      subresources: version.subresources,
      columns: version.additionalPrinterColumns.map(({ name, jsonPath, priority }) => [name, jsonPath, priority]),
    });
    expect(surfaceOf(ours)).toEqual(surfaceOf(theirs));
  });
});

test.for([
  "auth/redkey_cluster.yaml",
  "ephemeral/redkey_cluster.yaml",
  "replicas/redkey_cluster.yaml",
  "standalone/redkey_standalone.yaml",
  "storage/redkey_cluster.yaml",
])("the sample %s is accepted unchanged", async (path, t) => {
  const [sample] = await upstream(`redkey/samples/${path}`);
  const metadata = { ...sample.metadata, namespace: await newNamespace(t) };

  const { spec } = await admin.create(Redkey, { ...sample, metadata }, { strict: true, dryRun: true });

  expect(spec).toEqual(withDefaults(sample.spec));
  expect(specProblem(redkeyKind, sample)).toBeUndefined();
  expect(configProblem(spec.config, spec)).toBeUndefined();
});
