import { expect, test } from "vitest";
import { ConfigMap } from "../objects/kinds.ts";
import { pagesOf } from "./pages.ts";

const mebibyte = 2 ** 20;

/** Serves objects of these sizes, one chunk each, and notes each limit and how many objects were read under it. */
function serverOf(sizes, { honoursLimit = true } = {}) {
  const requests = [];
  const read = ({ query }, readBody) => {
    const request = { limit: query.limit, read: 0 };
    requests.push(request);
    const from = Number(query.continue ?? 0);
    const to = Math.min(sizes.length, honoursLimit ? from + query.limit : sizes.length);
    async function* body() {
      yield Buffer.from(`{"metadata":{"resourceVersion":"7","continue":"${to < sizes.length ? to : ""}"},"items":[`);
      for (let index = from; index < to; index += 1) {
        request.read += 1;
        const item = { metadata: { name: `${index}` }, data: { text: "x".repeat(sizes[index]) } };
        yield Buffer.from((index > from ? "," : "") + JSON.stringify(item));
      }
      yield Buffer.from("]}");
    }
    return readBody(body());
  };
  return { read, requests };
}

async function pages(read, options = {}) {
  const all = [];
  for await (const { items } of pagesOf(read, ConfigMap, {}, options)) all.push(items.map((one) => one.metadata.name));
  return all;
}

const names = (count) => Array.from({ length: count }, (_, index) => `${index}`);

test("pages shrink for large objects, grow again for small ones, and hold each object once", async () => {
  const sizes = [...Array(600).fill(10), ...Array(30).fill(mebibyte), ...Array(1200).fill(10)];
  const { read, requests } = serverOf(sizes);

  const all = await pages(read);

  expect(all.flat()).toEqual(names(sizes.length));
  for (const page of all) expect(page.reduce((sum, name) => sum + sizes[name], 0)).toBeLessThanOrEqual(9 * mebibyte);
  expect([requests[0].limit, requests.at(-1).limit]).toEqual([500, 500]);
});

test("a server that ignores the limit is read to its end", async () => {
  const { read, requests } = serverOf(Array(20).fill(mebibyte), { honoursLimit: false });
  expect(await pages(read)).toEqual([names(20)]);
  expect(requests).toHaveLength(2);
});

test("an object larger than a page is read", async () => {
  expect((await pages(serverOf([9 * mebibyte, 9 * mebibyte, 1]).read)).flat()).toEqual(names(3));
});

test("each object is trimmed before the next is read", async () => {
  const { read, requests } = serverOf([1, 1, 1]);
  const readSoFar = [];
  await pages(read, { keep: () => void readSoFar.push(requests[0].read) });
  expect(readSoFar).toEqual([1, 2, 3]);
});

test("a list with a fixed page count gets pages of that size", async () => {
  const all = await pages(serverOf(Array(12).fill(mebibyte)).read, { count: () => 10 });
  expect(all.map(({ length }) => length)).toEqual([10, 2]);
});

test.for(["<html>secret</html>", '{"error":"secret"}'])("the answer %s is no empty list, and is not quoted", (text) => {
  const read = (_, readBody) => readBody([Buffer.from(text)]);
  return expect(pages(read)).rejects.toThrow(/^list configmaps: the server did not answer with a list in JSON$/);
});
