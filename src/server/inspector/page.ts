// The page's files. They hold no data, so they need no authorization, and can ask for a token.
import { readFile } from "node:fs/promises";
import { codeOf } from "../../core/errors.ts";
import { packagePath } from "../../core/package.ts";
import { refusal } from "../refusals.ts";
import { type Route, route } from "../route.ts";

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ");

function fileRoute(path: string, file: string, type: string): Route {
  return route({
    method: "GET",
    path,
    summary: "A file of the inspector",
    open: true,
    answers: { 200: { description: "The file.", type } },
    async handle() {
      const text = await readFile(packagePath(`dist/inspector/${file}`), "utf8").catch((error) => {
        if (codeOf(error) !== "ENOENT") throw error;
        throw refusal(
          "not_found",
          'The inspector\'s files are missing. In a clone, run "npm run build". In a bundle, leave "treadle" external.',
        );
      });
      const headers = {
        "content-type": `${type}; charset=utf-8`,
        "content-security-policy": POLICY,
        "cross-origin-opener-policy": "same-origin",
        "referrer-policy": "same-origin",
      };
      return new Response(text, { headers });
    },
  });
}

export const pageRoutes = [
  fileRoute("/", "index.html", "text/html"),
  fileRoute("/assets/page.js", "assets/page.js", "text/javascript"),
  fileRoute("/assets/page.css", "assets/page.css", "text/css"),
  fileRoute("/assets/page.svg", "assets/page.svg", "image/svg+xml"),
];
