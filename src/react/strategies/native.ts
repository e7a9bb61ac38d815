import { answerOrReasonFormat, freeForm, systemOf } from "./free-form.ts";
import type { Strategy } from "./strategy.ts";
import type { Offer, RequestShape } from "./turn-format.ts";

/** The back end is given the tools, and gives back calls. */
export const nativeCalls = (small: boolean): Strategy => ({
  ...freeForm("native"),
  protocol: "native",
  small,
  shape(offer) {
    const { must, output, tools } = offer;
    const listed: RequestShape = { system: systemOf(offer, small), tools };
    const shaped = must === "answer" ? withCallsOff(listed, offer) : listed;
    if (must === "answer" && output) shaped.format = answerOrReasonFormat(output, offer, small);
    if (must === "call" && tools.length > 0) shaped.toolChoice = "required";
    return shaped;
  },
});

export function withCallsOff({ system, tools }: RequestShape, { keepsTools }: Offer): RequestShape {
  return keepsTools && tools.length > 0 ? { system, tools, toolChoice: "none" } : { system, tools: [] };
}
