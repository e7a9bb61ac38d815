import type { Command } from "commander";
import type { ModelOption } from "../../agents/model-option.ts";
import { runtime } from "../../api/runtime.ts";
import { counted } from "../../core/text.ts";
import { oneLine } from "../../platform/terminal.ts";
import { diagnose } from "../doctor-checks.ts";
import { EXIT } from "../exit.ts";
import { callOf } from "../flags.ts";
import { withLocalModelFlags } from "../local-flags.ts";
import { duration, print, printJson, screen } from "../output/screen.ts";

const WORDS = { passed: "ok     ", failed: "FAILED ", skipped: "skipped" };

export function registerDoctor(program: Command): void {
  withLocalModelFlags(program.command("doctor"))
    .description("try a model with a few cheap requests, and say what works")
    .requiredOption("--model <model>", 'such as "anthropic:NAME", "ollama:qwen3:8b", "local", or a set-up as JSON')
    .option("--base-url <url>", "an OpenAI-compatible server; its key is read from TREADLE_API_KEY")
    .option("--json", "print each finding as a line of JSON")
    .action(async (flags: { model: string; baseUrl?: string; json?: boolean }) => {
      const app = runtime({ onNotice: screen.notice });
      let tokens = 0;
      try {
        for await (const finding of diagnose(app, callOf(flags).model as ModelOption)) {
          const { check, status, question, detail, ms } = finding;
          const asked = status === "failed" ? `Asked "${question}" ` : "";
          tokens += finding.tokens;
          if (status !== "passed") process.exitCode = EXIT.incomplete;
          if (flags.json) printJson(finding);
          else
            print(
              `${WORDS[status]}  ${check.padEnd(14)} ${asked}${oneLine(detail)}${ms > 0 ? ` (${duration(ms)})` : ""}`,
            );
        }
      } finally {
        await app.close();
      }
      if (!flags.json) screen.line(`${counted(tokens, "token")} were used.`);
    });
}
