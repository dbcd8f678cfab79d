/** The names and places on which the configuration, the pods and the operator must agree. */

export const clientPort = 6379;
export const gossipPort = 16379;
export const serverContainer = "redis";

export const confFolder = "/conf";
export const confKey = "redis.conf";
export const authFolder = "/auth";
export const authVolume = "auth-conf";
export const authKey = "auth.conf";
export const dataFolder = "/data";
export const dataVolume = "data";
export const scratchFolder = "/tmp";

export const authSuffix = "-auth-conf";
export const robinSuffix = "-robin";
export const budgetSuffix = "-pdb";

export function authSecretName(name: string): string {
  return `${name}${authSuffix}`;
}

export function budgetName(name: string): string {
  return `${name}${budgetSuffix}`;
}
