/** Which fields a kind has, so that a misspelt one can be found where no server will say so. */
import { fieldMapOf, isJsonObject, isList, type Json, type JsonObject, mapAt, ownValue } from "../json.ts";

/** For each type, the type of each field or of its items. `*` stands for any other field, and "" for any value. */
export type FieldTypes = Readonly<Record<string, Readonly<Record<string, string>>>>;

export interface FieldNames {
  readonly root: string;
  readonly types: FieldTypes;
}

export const metadataType = "meta.v1.ObjectMeta";

/** From the OpenAPI schema of a kind, and the schemas that it refers to. The result refers to neither, so both can be freed. */
export function fieldNamesOf(schema: Json | undefined, root: string, named: JsonObject = {}): FieldNames {
  const types = new Map<string, Record<string, string>>();
  const typeOf = (node: Json | undefined, name: string): string => {
    if (!isJsonObject(node) || node["x-kubernetes-embedded-resource"]) return "";
    if (isList(node.allOf) && isReference(node.allOf[0])) return typeOf(node.allOf[0], name);
    if (isReference(node)) {
      const fullName = String(node.$ref).split("/").at(-1) ?? "";
      return typeOf(ownValue(named, fullName), shortName(fullName));
    }
    const isOpen = node["x-kubernetes-preserve-unknown-fields"] === true;
    if (node.items !== undefined) return isOpen ? "" : typeOf(node.items, name);
    if (types.has(name)) return name;
    const properties = fieldMapOf(mapAt(node, "properties"));
    types.set(name, {});
    const others = typeOf(node.additionalProperties, `${name}/*`);
    if (properties.size === 0 && others === "") {
      types.delete(name);
      return "";
    }
    // No patch writes a status, so what is inside one does not matter.
    const fields = [...properties].map(([key, child]) => [
      key,
      key === "status" ? "" : typeOf(child, `${name}/${key}`),
    ]);
    types.set(name, Object.fromEntries(isOpen || node.additionalProperties ? [...fields, ["*", others]] : fields));
    return name;
  };
  typeOf(schema, root);
  return { root, types: Object.fromEntries(types) };
}

export function shortName(fullName: string): string {
  return fullName.split(".").slice(-3).join(".");
}

function isReference(node: Json | undefined): boolean {
  return isJsonObject(node) && typeof node.$ref === "string";
}

/** The first few paths of fields that the kind does not have, and that `after` has gained. */
export function newUnknownFields(before: JsonObject, after: JsonObject, { root, types }: FieldNames): string[] {
  const found: string[] = [];
  const search = (old: Json | undefined, value: Json | undefined, type: string, path: string): void => {
    const fields = ownValue(types, type);
    if (fields === undefined || old === value) return;
    if (isList(value)) {
      // Items may have moved, so a field counts as old if any item had it.
      const earlier = Object.fromEntries(
        (isList(old) ? old : []).filter(isJsonObject).flatMap((item) => Object.entries(item)),
      );
      for (const [index, item] of value.entries()) search(earlier, item, type, `${path}[${index}]`);
    } else if (isJsonObject(value)) {
      for (const [key, child] of fieldMapOf(value)) {
        const [inner, had] = [ownValue(fields, key) ?? fields["*"], isJsonObject(old) ? ownValue(old, key) : undefined];
        if (inner !== undefined) search(had, child, inner, `${path}.${key}`);
        else if (had === undefined && found.length < 5) found.push(`${path}.${key}`.slice(1));
      }
    }
  };
  // A CRD need not declare these three.
  const rest = ({ apiVersion: _, kind: __, metadata: ___, ...fields }: JsonObject): JsonObject => fields;
  search(before.metadata, after.metadata, metadataType, ".metadata");
  search(rest(before), rest(after), root, "");
  return found;
}
