import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Viewer } from "../../src/server/inspector/shapes.ts";
import { api, token } from "./api.ts";
import { useAction } from "./hooks.ts";
import { ActionForm } from "./ui/action-form.tsx";
import { Empty, Problem } from "./ui/parts.tsx";

export function SignIn({ refusal, onSignedIn }: { refusal?: string; onSignedIn(viewer: Viewer): void }): VNode {
  const [text, setText] = useState("");
  const action = useAction();

  async function submit(): Promise<void> {
    if (!/^[!-~]+$/.test(text.trim())) throw new Error("A token is made of ASCII characters, without spaces.");
    token.set(text.trim());
    const viewer = await api.viewer().catch((error) => {
      throw error.status === 401 ? new Error("The server did not accept this token.") : error;
    });
    onSignedIn(viewer);
  }

  return (
    <main class="narrow">
      <Empty icon="lock" title="This server needs a token">
        <p>
          For <code>treadle serve</code>, it is the value of <code>TREADLE_TOKEN</code>.
        </p>
        <ActionForm action={action} submit={submit}>
          <label>
            Token
            <input
              type="password"
              required
              value={text}
              onInput={({ currentTarget }) => setText(currentTarget.value)}
            />
          </label>
          <Problem of={{ problem: action.problem ?? refusal }} />
          <button type="submit" class="primary">
            Sign in
          </button>
        </ActionForm>
      </Empty>
    </main>
  );
}
