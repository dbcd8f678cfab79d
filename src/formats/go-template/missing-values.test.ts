import { expect, test } from "vitest";
import { parseTemplate } from "./template.ts";

const dot = { empty: "", none: null, log: "got <nil>", list: ["a"], pod: { creationTimestamp: null } };
const render = (text, refusesMissing) => parseTemplate(text).render(dot, { refusesMissing });

test.for([
  "{{ .nope }}",
  "{{ .none }}",
  '{{ index . "nope" }}',
  "{{ .nope | quote }}",
  "{{ .nope | squote | nindent 2 }}",
  '{{ printf "%s:%d" "db" .nope | b64enc }}',
  "{{ .nope | toString | sha256sum }}",
  "{{ .nope | urlquery }}",
  '{{ tpl "{{ .nope }}" . | b64enc }}',
  '{{ define "a" }}k: {{ quote .nope }}{{ end }}{{ include "a" . | indent 2 }}',
  '{{ define "a" }}k: {{ .nope }}{{ end }}{{ (include "a" . | fromYaml).k | b64enc }}',
  "{{ $x := quote .nope }}{{ if true }}{{ end }}{{ $x }}",
  "{{ with toString .nope }}{{ upper . }}{{ end }}",
  "{{ toYaml .nope | nindent 2 }}",
  "{{ toJson .none }}",
  "{{ concat | toJson }}",
  '{{ dict "a" (dict "b" .nope) | toYaml }}',
  '{{ $d := dict }}{{ $_ := set $d "a" .nope }}{{ toJson $d }}',
  '{{ list "a" (quote .nope) | join "," }}',
])("%s prints a missing value, which fails only where that is refused", async (text) => {
  await expect(render(text, true)).rejects.toThrow(/^line 1, column \d+: .*<no value>/);
  await render(text, false);
});

test.for([
  "<no value>{{ $x := .nope }}{{ .nope | default 1 }}",
  "{{ .log }}{{ toYaml .pod }}",
  '{{ .nope | quote | default "x" }}{{ .empty }}',
  '{{ if eq (toString .nope) "<nil>" }}unset{{ end }}',
  '{{ if eq (toJson .nope) "null" }}{{ "null" }}{{ end }}',
  '{{ tpl "a{{ .nope }}" . | replace "<no value>" "" }}',
  "{{ toJson .nope | sha256sum }}",
  '{{ dict "a" nil | toJson }}{{ toYaml nil }}',
  '{{ list "a" .nope | compact | toJson }}{{ list "a" .nope | join "," }}',
  '{{ define "a" }}{{ .a }}{{ end }}{{ include "a" (dict "a" 1 "b" .nope) }}',
  "{{ .nope | default dict | toYaml }}",
])("%s handles the missing value, and prints what Go prints", async (text) => {
  expect((await render(text, true)).text).toBe((await render(text, false)).text);
});
