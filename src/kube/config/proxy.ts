import { BlockList, isIP } from "node:net";

/** The host of `url` as sockets want it: an IPv6 address has no brackets. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

export function portOf(url: URL): number {
  return Number(url.port) || { "https:": 443, "socks5:": 1080 }[url.protocol] || 80;
}

/** `origin` names where the text came from. The text itself may hold a password, so no error quotes it. */
export function parseProxy(text: string, origin: string): URL {
  const address = text.includes("://") ? text.replace(/^socks5h:/, "socks5:") : `http://${text}`;
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url === undefined || !["http:", "https:", "socks5:"].includes(url.protocol)) {
    throw new Error(`${origin} must be an http, https or socks5 URL`);
  }
  return url;
}

/** The proxy that kubectl would take from `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` for `server`. */
export function proxyFromEnvironment(server: URL, env: NodeJS.ProcessEnv): URL | undefined {
  const variable = server.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const proxy = env[variable] || env[variable.toLowerCase()];
  if (!proxy) return undefined;
  const exemptions = `localhost,127.0.0.0/8,::1,${env.NO_PROXY || env.no_proxy || ""}`.toLowerCase().split(",");
  return exemptions.some((entry) => exempts(entry.trim(), server)) ? undefined : parseProxy(proxy, variable);
}

function exempts(entry: string, server: URL): boolean {
  const host = hostOf(server);
  if (entry === "*" || entry === host) return true;
  const [, network = "", bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (isIP(network) !== 0) {
    const family = isIP(network) === 6 ? "ipv6" : "ipv4";
    if (isIP(host) !== isIP(network) || Number(bits) > (family === "ipv6" ? 128 : 32)) return false;
    const subnet = new BlockList();
    subnet.addSubnet(network, Number(bits), family);
    return subnet.check(host, family);
  }
  const [, name = "", port] = /^\*?(.+?)(?::(\d+))?$/.exec(entry) ?? [];
  if (name === "" || (port !== undefined && Number(port) !== portOf(server))) return false;
  return name === server.hostname || host.endsWith(name.startsWith(".") ? name : `.${name}`);
}
