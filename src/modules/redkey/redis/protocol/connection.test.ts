import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { connect, ErrorReply } from "./connection.ts";
import { encodeCommands } from "./resp.ts";

const { signal } = new AbortController();

async function connectedTo(serve) {
  const server = createServer(serve);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const connection = connect("127.0.0.1", server.address().port, 60_000);
  onTestFinished(() => {
    connection.close();
    server.close();
  });
  await connection.opened(signal);
  return connection;
}

test("words are sent as their bytes, whatever those are", () => {
  const long = "x".repeat(1090);
  const wire = encodeCommands([["SET", Buffer.from([255, 13, 10]), "é", 10, "", long], ["PING"]]);

  expect(wire.toString("latin1")).toBe(
    `*6\r\n$3\r\nSET\r\n$3\r\n\xff\r\n\r\n$2\r\n\xc3\xa9\r\n$2\r\n10\r\n$0\r\n\r\n$1090\r\n${long}\r\n*1\r\n$4\r\nPING\r\n`,
  );
});

test("each pipeline gets its own replies, also after one that was given up", async () => {
  const replies = "+late\r\n:1\r\n-ERR no\r\n*2\r\n$1\r\na\r\n$-1\r\n";
  const connection = await connectedTo((socket) =>
    socket.on("data", (data) => data.includes("LAST") && socket.write(replies)),
  );
  const impatient = new AbortController();
  const first = connection.send([["A"]], 60_000, impatient.signal);
  impatient.abort(new Error("given up"));
  await expect(first).rejects.toThrow("given up");

  const later = [connection.send([["B"], ["C"]], 60_000, signal), connection.send([["LAST"]], 60_000, signal)];

  expect(await Promise.all(later)).toStrictEqual([[1, new ErrorReply("ERR no")], [[Buffer.from("a"), null]]]);
});

test.each([
  [":1\r\n", "the connection was closed"],
  ["HTTP/1.1 400 private\r\n", "its reply was not RESP"],
])("a server that answers two commands with %j and hangs up fails them for good", async (answer, problem) => {
  const connection = await connectedTo((socket) => socket.once("data", () => socket.end(answer)));

  await expect(connection.send([["A"], ["B"]], 60_000, signal)).rejects.toThrow(new Error(problem));
  expect(connection.isUsable).toBe(false);
});
