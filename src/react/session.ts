import type { ModelTraits } from "../core/model.ts";
import type { Io } from "../core/program.ts";
import type { ToolSession } from "../tools/pipeline/session.ts";
import type { ConfiguredModel, ReactConfig } from "./config.ts";
import type { History } from "./context/history.ts";
import type { Transcript } from "./context/transcript.ts";
import type { ReactFact } from "./facts.ts";
import type { State } from "./state.ts";
import type { TurnFormat } from "./strategies/turn-format.ts";

/** The session of a ReAct run. */
export interface ReactSession extends ToolSession {
  io: Io<State, ReactFact>;
  state: State;
  config: ReactConfig;
  /** The instructions and the prompt's own system messages, as one text. */
  systemText(): string;
  history: History;
  /** All the agent's tools. `toolbox` gives those of this step, and the built-in ones. */
  ownToolbox: ToolSession["toolbox"];
  /** How a model is to be asked, as far as it is known now. */
  strategyFor(name: string, traits: ModelTraits): Promise<TurnFormat>;
  /** That of the last request. It is made anew only when the view changes. */
  transcript?: Transcript;
}

/** A model that is ready, and how it is to be spoken to. */
export interface ReadyModel extends ConfiguredModel {
  name: string;
  traits: ModelTraits;
  strategy: TurnFormat;
}
