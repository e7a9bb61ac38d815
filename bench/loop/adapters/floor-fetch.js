import { floor } from "../lib/floor.js";

export const create = floor(async (url, body) =>
  (await fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body })).text(),
);
