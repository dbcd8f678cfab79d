import { parseData, parseTemplate, TemplateError } from "../../formats/go-template/template.ts";
import { messageOf } from "../../formats/text.ts";
import { printText } from "../common/print.ts";
import { readText } from "../input/files.ts";

export async function template(file: string, { data, inject }: { data?: string; inject?: boolean }): Promise<void> {
  if (file === "-" && data === "-") throw new Error("the template and --data cannot both come from standard input");
  const text = await readText(file);
  const dot = data === undefined ? null : await readData(data);
  try {
    const rendered = await parseTemplate(text, { volatile: inject }).render(dot);
    if (process.stdout.isTTY) printText(rendered.text);
    else process.stdout.write(rendered.bytes);
  } catch (error) {
    throw error instanceof TemplateError
      ? new Error(`${file === "-" ? "standard input" : file}: ${error.detail}`)
      : error;
  }
}

async function readData(path: string): Promise<ReturnType<typeof parseData>> {
  const text = await readText(path);
  try {
    return parseData(text);
  } catch (cause) {
    throw new Error(`${path}: ${messageOf(cause)}`, { cause });
  }
}
