import { createContext } from "preact";
import type { Viewer } from "../../src/server/inspector/shapes.ts";
import type { AgentInfo } from "./api.ts";

/** What every page may need. */
interface Shared {
  viewer?: Viewer;
  agents?: AgentInfo[];
  /** Called after a decision, so that the count of reviews follows at once. */
  decided(): void;
}

export const SharedContext = createContext<Shared>({ decided() {} });
