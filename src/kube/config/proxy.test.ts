import { expect, test } from "vitest";
import { hostOf, parseProxy, portOf, proxyFromEnvironment } from "./proxy.ts";

test.each([
  ["api.example.test", "", true],
  ["localhost", "", false],
  ["127.0.0.2", "", false],
  ["[::1]", "", false],
  ["api.example.test", "*", false],
  ["api.example.test", "other.test, EXAMPLE.test", false],
  ["api.example.test", "*.example.test", false],
  ["example.test", ".example.test", true],
  ["badexample.test", "example.test", true],
  ["example.test", "example.test:443", false],
  ["example.test:6443", "example.test:443", true],
  ["192.0.2.1", "192.0.2.0/24", false],
  ["192.0.2.1", "198.51.100.0/24,192.0.2.0/99,::/0", true],
  ["[2001:db8::1]", "2001:db8::/32", false],
])("%s with NO_PROXY=%j goes through the proxy: %s", (host, NO_PROXY, proxied) => {
  const proxy = proxyFromEnvironment(new URL(`https://${host}`), { HTTPS_PROXY: "proxy.test:3128", NO_PROXY });
  expect(proxy?.href).toBe(proxied ? "http://proxy.test:3128/" : undefined);
});

test.each([
  ["https", { HTTPS_PROXY: "upper", https_proxy: "lower" }, "upper"],
  ["https", { HTTP_PROXY: "plain" }, undefined],
  ["http", { http_proxy: "lower" }, "lower"],
])("an %s server reads its own variable, upper case first: %j", (scheme, env, host) => {
  expect(proxyFromEnvironment(new URL(`${scheme}://api.test`), env)?.host).toBe(host);
});

test.each(["ftp://u:hunter2@proxy.test", "http://u:hunter2@"])("the bad proxy %s is named but not quoted", (text) => {
  expect(() => parseProxy(text, "proxy-url")).toThrow(/^proxy-url must be an http, https or socks5 URL$/);
});

test("socks5h is socks5, where the proxy resolves names anyway", () => {
  expect(parseProxy("socks5h://proxy.test", "HTTPS_PROXY").href).toBe("socks5://proxy.test");
});

test.each([
  ["https://[::1]", "::1", 443],
  ["http://a.test", "a.test", 80],
  ["socks5://a.test", "a.test", 1080],
  ["https://a.test:6443", "a.test", 6443],
])("%s means host %s and port %d", (url, host, port) => {
  expect([hostOf(new URL(url)), portOf(new URL(url))]).toEqual([host, port]);
});
