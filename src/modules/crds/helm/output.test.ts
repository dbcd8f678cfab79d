import { expect, test } from "vitest";
import { parseDocuments } from "../../../formats/yaml/manifests.ts";
import { renderedIn } from "./output.ts";

const crd = "kind: CustomResourceDefinition\nmetadata: {name: a}\n";
const from = (source, content = crd) => `---\n# Source: ${source}\n${content}\n`;
const [crds, template, other] = ["app/crds/a.yaml", "app/templates/b.yaml", "up/templates/c.yaml"];

test.for([
  [
    "each template",
    from(template) + from("app/charts/db/templates/crds/a.yaml"),
    [template, "app/charts/db/templates/crds/a.yaml"],
  ],
  [
    "a file of crds/ with several",
    from(crds, `# Licence\n\n---\n${crd}---\n${crd}`) + from(template),
    [crds, crds, template],
  ],
  ["one after a file of only comments", from(crds, "# None\n") + from(template), [template]],
  ["a template with a pasted comment", from(template, `# Source: ${other}\n${crd}`), [template]],
  [
    "another chart's output in crds/",
    from(crds, `# Licence\n\n${from(other)}${from(other)}`) + from(template),
    [crds, crds, template],
  ],
  ["the chart's own output in crds/", from(crds, from(template) + from("app/templates/c.yaml")), [crds, crds]],
  [
    "one CRD cut from that output",
    from(crds, `# Source: app/templates/a.yaml\n${crd}`) + from(template),
    [crds, template],
  ],
  ["a document added after the output", `${from(template)}---\n${crd}`, [template, undefined]],
  ["a comment that is not Helm's", from("https://example.com/templates/a.yaml"), [undefined]],
  ["Windows line ends", (from(crds) + from(template)).replaceAll("\n", "\r\n"), [crds, template]],
])("the source is found for %s", ([, text, sources]) => {
  expect(renderedIn(text, parseDocuments(text, "test")).map(({ source }) => source)).toEqual(sources);
});
