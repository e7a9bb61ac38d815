import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { api, token } from "../api.ts";
import { useAction } from "../hooks.ts";
import { Empty, Notice } from "../ui/parts.tsx";

export function SignIn(): VNode {
  const [text, setText] = useState("");
  const action = useAction();

  function submit(event: Event): void {
    event.preventDefault();
    action.run(async () => {
      if (!/^[!-~]+$/.test(text.trim())) throw new Error("A token is made of ASCII characters, without spaces.");
      token.set(text.trim());
      await api.viewer().catch((error) => {
        throw error.status === 401 ? new Error("The server did not accept this token.") : error;
      });
    });
  }

  return (
    <main class="narrow">
      <Empty icon="lock" title="This server needs a token">
        <p>
          For <code>treadle serve</code>, it is the value of <code>TREADLE_TOKEN</code>.
        </p>
        <form class="form" onSubmit={submit}>
          <label>
            Token
            <input
              type="password"
              required
              value={text}
              onInput={({ currentTarget }) => setText(currentTarget.value)}
            />
          </label>
          {action.problem && <Notice tone="bad">{action.problem}</Notice>}
          <button type="submit" class="primary">
            Sign in
          </button>
        </form>
      </Empty>
    </main>
  );
}
