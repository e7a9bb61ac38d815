import { networkInterfaces } from "node:os";

/** A command, wrapped so that it runs with loopback as its only network. Restate calls home as it starts. */
export function isolated(command) {
  const user = process.getuid() === 0 ? [] : ["--map-current-user", "--keep-caps"];
  return [
    "unshare",
    ...user,
    "--net",
    "sh",
    "-c",
    'PATH="$PATH:/usr/sbin" ip link set lo up && exec "$@"',
    "sh",
    ...command,
  ];
}

export function isIsolated() {
  return Object.keys(networkInterfaces()).join() === "lo";
}
