import { floor } from "../lib/floor.js";

const http = process.getBuiltinModule("node:http");
const agent = new http.Agent({ keepAlive: true, maxFreeSockets: Infinity });

export const create = floor(
  (url, body) =>
    new Promise((resolve, reject) => {
      http
        .request(url, { method: "POST", agent, headers: { "content-type": "application/json" } }, (res) => {
          let text = "";
          res
            .setEncoding("utf8")
            .on("data", (d) => (text += d))
            .on("end", () => resolve(text))
            .on("error", reject);
        })
        .on("error", reject)
        .end(body);
    }),
);
